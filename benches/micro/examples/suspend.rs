//! The peers' async benchmark on Breakeven, at its defaults but for the variable `GATES`.

peer_harness::suspend!(breakeven);

fn main() -> anyhow::Result<()> {
    report(&breakeven::Engine::new(
        &breakeven_micro::config_from_environment()?,
    )?)
}
