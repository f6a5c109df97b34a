//! Writes `rocsparse.h` from the declarations that the library is built from, so that the two cannot differ.

use std::fmt::Write;

use crate::{
    SIGNATURES,
    handles::{SWITCHES, VERSION},
    types::{ENUMERATIONS, OBJECTS, STATUSES},
};

/// A name with `const` in it is the same routine for objects and arrays that are only read.
fn adjusted(symbol: &str, parameter: &str) -> String {
    let readable = OBJECTS.iter().find(|names| names.len() > 1 && parameter.starts_with(names[0]));
    match readable {
        _ if parameter.ends_with(" stream") => parameter.replace("void*", "hipStream_t"),
        Some(names) if symbol.contains("_const_") => parameter.replace(names[0], names[1]),
        _ if symbol.contains("_const_") => parameter.replace("void*", "const void*"),
        _ => parameter.into(),
    }
}

/// The text of the header.
pub fn header() -> String {
    let mut text = String::new();
    let mut line = |line: String| writeln!(text, "{line}").expect("a string takes any text");
    for (part, number) in ["MAJOR", "MINOR", "PATCH"].into_iter().zip(VERSION) {
        line(format!("#define ROCSPARSE_VERSION_{part} {number}"));
    }
    line(String::new());
    for names in OBJECTS {
        line(format!("typedef struct _{0}* {0};", names[0]));
        names[1..].iter().for_each(|name| line(format!("typedef const struct _{}* {name};", names[0])));
    }
    let statuses: Vec<_> = STATUSES.into_iter().zip(0..).collect();
    let others = ENUMERATIONS.iter().map(|own| (own.name, own.prefix, own.members));
    for (name, prefix, members) in [("rocsparse_status", "rocsparse_status_", &statuses[..])].into_iter().chain(others)
    {
        let members: Vec<_> = members.iter().map(|(member, code)| format!("    {prefix}{member} = {code}")).collect();
        line(format!("\ntypedef enum {name}_ {{\n{}\n}} {name};", members.join(",\n")));
    }
    for signature in SIGNATURES.iter().copied().flatten() {
        line(String::new());
        for (symbol, parameters) in
            signature.prototypes("rocsparse_handle", ["rocsparse_float_complex", "rocsparse_double_complex"])
        {
            let parameters: Vec<_> = parameters.iter().map(|parameter| adjusted(symbol, parameter)).collect();
            line(format!("rocsparse_status {symbol}({});", parameters.join(", ")));
        }
    }
    line(String::new());
    for name in SWITCHES {
        line(format!(
            "void rocsparse_enable_{name}(void);\nvoid rocsparse_disable_{name}(void);\nint rocsparse_state_{name}(void);"
        ));
    }
    include_str!("../include/rocsparse.h.in").replace("@DECLARATIONS@\n", &text)
}
