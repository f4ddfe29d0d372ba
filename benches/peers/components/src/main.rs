//! The component benchmark on wasmtime. With no argument, it runs Breakeven's component examples instead.

macro_rules! ported {
    ($($name:ident)+) => {$(
        // The main workspace lints these sources.
        #[allow(missing_docs, unsafe_code, clippy::all)]
        mod $name {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));

            pub fn run() -> anyhow::Result<()> {
                main()?;
                Ok(())
            }
        }
    )+};
}

ported!(components concurrent plugin);

fn main() -> anyhow::Result<()> {
    match std::env::args_os().len() {
        1 => plugin::run().and_then(|()| concurrent::run()),
        _ => components::run(),
    }
}
