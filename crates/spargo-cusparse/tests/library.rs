//! The library as a program loads it, and the manual's account of it.

#![cfg(target_os = "linux")]

use std::{collections::BTreeSet, env, ffi::c_int, fs, path::Path};

use libloading::Library;
use spargo_capi::Signature;

fn library() -> Library {
    // SAFETY: loading it runs nothing.
    unsafe { Library::new(env::current_exe().unwrap().with_file_name("libcusparse.so")) }.unwrap()
}

fn symbols(signatures: &'static [Signature]) -> impl Iterator<Item = &'static str> {
    signatures.iter().flat_map(|signature| signature.symbols.iter().copied().flatten()).map(|symbol| symbol.0)
}

/// Whether `symbol` is `cusparse` and then `name`, with any type's letter between them. A final `*` matches any ending.
fn is_named(symbol: &str, name: &str) -> bool {
    let rest = &symbol["cusparse".len()..];
    let matches = |rest: &str| name.strip_suffix('*').map_or(rest == name, |start| rest.starts_with(start));
    matches(rest) || rest.strip_prefix(['S', 'D', 'C', 'Z', 'H', 'X']).is_some_and(matches)
}

#[test]
fn the_manual_lists_exactly_the_routines_that_refuse() {
    let manual = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/compatibility.md")).unwrap();
    let list = manual.split_once("These resolve but refuse:").unwrap().1.trim_start().split("\n\n").next().unwrap();
    let names: Vec<_> = list.split('`').skip(1).step_by(2).collect();
    let all = cusparse::SIGNATURES.iter().chain([&cusparse::ABSENT]).flat_map(|signatures| symbols(signatures));
    let listed: BTreeSet<_> = all.filter(|symbol| names.iter().any(|name| is_named(symbol, name))).collect();
    assert_eq!(listed, symbols(cusparse::ABSENT).collect());
    names.iter().for_each(|name| assert!(listed.iter().any(|symbol| is_named(symbol, name)), "{name} is not exported"));

    let library = library();
    for symbol in listed {
        // SAFETY: a routine that refuses reads no argument.
        assert_eq!(unsafe { library.get::<extern "C" fn() -> c_int>(symbol).unwrap()() }, 10, "{symbol}");
    }
}

#[test]
fn every_routine_is_exported() {
    let library = library();
    for symbol in cusparse::SIGNATURES.iter().flat_map(|signatures| symbols(signatures)) {
        // SAFETY: it is not called.
        assert!(unsafe { library.get::<extern "C" fn()>(symbol) }.is_ok(), "{symbol}");
    }
}

#[test]
fn it_reports_a_version_that_jax_takes() {
    let (library, mut version) = (library(), [0; 2]);
    // SAFETY: the signature is the header's.
    let get =
        unsafe { library.get::<extern "C" fn(c_int, Option<&mut c_int>) -> c_int>("cusparseGetProperty") }.unwrap();
    assert_eq!(
        [get(0, Some(&mut version[0])), get(1, Some(&mut version[1])), get(0, None), get(9, Some(&mut 0))],
        [0, 0, 3, 3]
    );
    assert!(version[0] == 12 && version[1] >= 1);
}
