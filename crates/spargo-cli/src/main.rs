//! The `spargo` program.

fn main() -> std::process::ExitCode {
    spargo_cli::main(std::env::args_os()).into()
}
