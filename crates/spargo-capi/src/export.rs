//! The macros with which an ABI crate declares its routines, enumerations and objects, once for the library and its header.

/// A parameter's name, and what gives its C type.
pub type Parameter = (&'static str, fn() -> String);

/// One declaration of [`export!`](crate::export).
pub struct Signature {
    /// Each symbol, with the Rust name of the type that its letter stands for.
    pub symbols: &'static [&'static [(&'static str, &'static str)]],
    /// In their C types, `$T` is that type, `$R` its real part, and `$H` the handle.
    pub parameters: &'static [Parameter],
}

impl Signature {
    /// Each symbol with its parameters, given the C names of the handle and of the two complex types.
    pub fn prototypes(&self, handle: &str, [single, double]: [&str; 2]) -> Vec<(&'static str, Vec<String>)> {
        let prototype = |&(symbol, letter): &(&'static str, &str)| {
            let (value, real) = match letter {
                "f64" => ("double", "double"),
                "c32" => (single, "float"),
                "c64" => (double, "double"),
                "i32" => ("int", "int"),
                _ => ("float", "float"),
            };
            let declare = |(name, ty): &Parameter| {
                format!("{} {name}", ty().replace("$T", value).replace("$R", real).replace("$H", handle))
            };
            (symbol, self.parameters.iter().map(declare).collect())
        };
        self.symbols.iter().copied().flatten().map(prototype).collect()
    }
}

/// One declaration of [`enumerations!`](crate::enumerations).
pub struct Enumeration {
    /// Its C type.
    pub name: &'static str,
    /// What the names of its enumerators start with.
    pub prefix: &'static str,
    /// The rest of each name, and its number.
    pub members: &'static [(&'static str, i32)],
}

/// Exports routines, and lists them in `SIGNATURES`.
///
/// First come the vendor's prefix, its four letters and its function from a [`Cause`](crate::Cause) to a status. A routine is
/// `types "name" | "other name" (parameter: Kind, …) => body;`. Its types are `sdcz`, `sd`, `cz`, one Rust type, or
/// nothing. Arguments are checked in their order.
#[macro_export]
macro_rules! export {
    (@each $step:ident ($prefix:literal [$s:literal $d:literal $c:literal $z:literal] $status:path) [$($types:tt)?] $name:literal $parameters:tt) => {
        $crate::export! { @letters $step [$($types)?] [$s $d $c $z] ($prefix $name $parameters) }
    };
    (@letters $step:ident [sdcz] [$s:tt $d:tt $c:tt $z:tt] $rest:tt) => { $crate::export! { @$step [$s f32 $d f64 $c c32 $z c64] $rest } };
    (@letters $step:ident [sd] [$s:tt $d:tt $c:tt $z:tt] $rest:tt) => { $crate::export! { @$step [$s f32 $d f64] $rest } };
    (@letters $step:ident [cz] [$s:tt $d:tt $c:tt $z:tt] $rest:tt) => { $crate::export! { @$step [$c c32 $z c64] $rest } };
    (@letters $step:ident [$only:ident] $letters:tt $rest:tt) => { $crate::export! { @$step ["" $only] $rest } };
    (@letters $step:ident [] $letters:tt $rest:tt) => { $crate::export! { @$step ["" f32] $rest } };
    (@list [$($letter:literal $ty:ident)*] ($prefix:literal $name:literal $parameters:tt)) => {
        &[$((concat!($prefix, $letter, $name), stringify!($ty))),*]
    };
    (@define [$($letter:literal $ty:ident)*] ($prefix:literal $name:literal $parameters:tt)) => {
        $($crate::export! { @symbol concat!($prefix, $letter, $name), $ty $parameters })*
    };
    (@symbol $symbol:expr, $ty:ident ($($parameter:ident: $kind:ty),*)) => {
        const _: () = {
            #[allow(unused_imports)]
            use $crate::args::{Arg, Letter, c32, c64};
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn symbol($($parameter: <$kind as Arg>::Raw<$ty>),*) -> ::std::ffi::c_int {
                // SAFETY: the caller keeps the vendor's contract.
                unsafe { serve($symbol, <$ty as Letter>::TYPE, $(<$kind as Arg>::untyped::<$ty>($parameter)),*) }
            }
        };
    };
    (@serve ($prefix:literal $letters:tt $status:path) ($($parameter:ident: $kind:ty),*) $body:expr) => {
        #[inline(never)]
        #[allow(clippy::too_many_arguments, unused_mut)]
        unsafe fn serve(name: &'static str, dtype: $crate::args::Dtype, $($parameter: <$kind as $crate::args::Arg>::Untyped),*) -> ::std::ffi::c_int {
            $status($crate::Call::run(name, dtype, &mut |call| {
                $(<$kind as $crate::args::Arg>::notice($parameter, call);)*
                $(
                    // SAFETY: as the caller promises.
                    let taken = unsafe { <$kind as $crate::args::Arg>::value($parameter, call) };
                    let mut $parameter = taken.map_err(|fault| fault.of(stringify!($parameter)))?;
                )*
                if call.is_traced() {
                    call.trace(&[$((stringify!($parameter), &$parameter)),*]);
                }
                $body
            }))
        }
    };
    (@routine $vendor:tt $types:tt [$($name:literal)+] $parameters:tt $body:expr) => {
        const _: () = {
            $crate::export! { @serve $vendor $parameters $body }
            $($crate::export! { @each define $vendor $types $name $parameters })+
        };
    };
    (@signature $vendor:tt $types:tt [$($name:literal)+] ($($parameter:ident: $kind:ty),*)) => {
        $crate::Signature {
            symbols: &[$($crate::export! { @each list $vendor $types $name () }),+],
            parameters: &[$((stringify!($parameter), <$kind as $crate::args::Arg>::c_type)),*],
        }
    };
    ($vendor:tt $($($types:ident)? $($name:literal)|+ ($($parameters:tt)*) => $body:expr;)*) => {
        $($crate::export! { @routine $vendor [$($types)?] [$($name)+] ($($parameters)*) $body })*

        pub const SIGNATURES: &[$crate::Signature] = &[$($crate::export! { @signature $vendor [$($types)?] [$($name)+] ($($parameters)*) }),*];
    };
}

/// Declares kinds of parameter for C enumerations, and lists them in `ENUMERATIONS`.
///
/// Each is `Kind: Value = "C type" "prefix" { "name" = number => value, … }`. With no value, a member is not supported.
#[macro_export]
macro_rules! enumerations {
    (@some $value:expr) => { Some($value) };
    (@some) => { None };
    ($($kind:ident: $ty:ty = $name:literal $prefix:literal { $($member:literal = $code:literal $(=> $value:expr)?),* $(,)? })*) => {
        $(
            pub struct $kind;

            impl $crate::args::Coded for $kind {
                type Value = $ty;
                const NAME: &str = $name;
                const CODES: &[(i32, Option<$ty>)] = &[$(($code, $crate::enumerations!(@some $($value)?))),*];
            }

            impl $crate::args::Word for $kind {
                type Raw = ::std::ffi::c_int;
                type Value = $ty;

                fn c_type() -> String {
                    $name.into()
                }

                unsafe fn take(code: Self::Raw, _: &mut $crate::Call) -> $crate::Result<$ty> {
                    <Self as $crate::args::Coded>::decode(code)
                }
            }
        )*

        /// The enumerations that this module declares.
        pub const ENUMERATIONS: &[$crate::Enumeration] =
            &[$($crate::Enumeration { name: $name, prefix: $prefix, members: &[$(($member, $code)),*] }),*];
    };
}

/// Declares opaque objects, and lists their C types in `OBJECTS`. Each is `Tag: Target = "C type" | "its const form";`.
#[macro_export]
macro_rules! objects {
    ($($tag:ident: $target:ty = $($name:literal)|+;)*) => {
        $(
            pub struct $tag;

            impl $crate::args::Object for $tag {
                type Target = $target;
                const NAMES: &[&str] = &[$($name),+];
            }
        )*

        /// The objects that this module declares.
        pub const OBJECTS: &[&[&str]] = &[$(<$tag as $crate::args::Object>::NAMES),*];
    };
}

/// Exports the functions that return one field of a [`Descr`](crate::Descr), or its default for a null one.
#[macro_export]
macro_rules! getters {
    ($($name:ident: $kind:ty = $field:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(descr: Option<&$crate::Described<$crate::Descr>>) -> ::std::ffi::c_int {
            <$kind as $crate::args::Output>::encode(descr.map($crate::Described::get).unwrap_or_default().$field).unwrap_or(0)
        }
    )*};
}
