set positional-arguments

# List the recipes.
default:
    @just --list

# Run every test.
test:
    cargo test --workspace

# Decide a gate: `just bench endtable`.
bench *args:
    cargo lab bench "$@"
