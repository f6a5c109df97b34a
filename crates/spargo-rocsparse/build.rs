//! Gives the library the name by which programs ask for rocSPARSE.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librocsparse.so.1");
    }
}
