//! The `breakeven` command.

mod args;
mod commands;
mod exit;
mod run;
#[cfg(feature = "serve")]
mod serve;
mod source;

use args::Command;

breakeven_sys::link_unwinder_statically!();
#[cfg(feature = "serve")]
breakeven_sys::define_pow!(libm::pow);

fn main() {
    let outcome = match args::parse() {
        Command::Run(mut args) => run::run(&mut args),
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::run(*args),
        Command::Compile(args) => commands::compile::run(*args),
        Command::Cache(args) => commands::cache::run(&args),
        Command::Validate(args) => commands::validate::run(&args),
        Command::Inspect(args) => commands::inspect::run(&args),
        Command::Wast(args) => commands::wast::run(&args),
        Command::Gates(args) => commands::gates::run(&args),
        Command::Opcodes(args) => commands::opcodes::run(&args),
        Command::Probe(args) => commands::probe::run(&args),
        Command::Completions { shell } => commands::completions(shell),
    };
    std::process::exit(exit::report(outcome));
}
