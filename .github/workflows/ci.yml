name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  check:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
    defaults:
      run:
        working-directory: breakeven
    steps:
      - uses: actions/checkout@v6
        with:
          path: breakeven
          fetch-depth: 0
      - uses: actions/checkout@v6
        with:
          repository: WebAssembly/testsuite
          ref: 193e551ff22663995b1ac95dc62344133669e14b
          path: shared/spec-testsuite
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rustfmt,clippy
      - if: matrix.os == 'ubuntu-latest'
        uses: mamba-org/setup-micromamba@v3
      - name: Every check
        if: matrix.os == 'ubuntu-latest'
        run: .ci/run
      - name: The tests and the board
        if: matrix.os != 'ubuntu-latest'
        run: |
          cargo test --workspace
          cargo run --release --package breakeven-cli -- wast ../shared/spec-testsuite
