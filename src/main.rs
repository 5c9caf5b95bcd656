//! The `isowatch` command.

fn main() -> std::process::ExitCode {
    isowatch::cli::main()
}
