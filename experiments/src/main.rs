//! The `breakeven-lab` binary.

fn main() -> std::process::ExitCode {
    breakeven_lab::main()
}
