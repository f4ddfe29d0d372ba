# The compilers on real Arm machines: the tests, the board, and the standings among peers. On macOS this
# is what decides the gate `macos-jit`.
name: Arm

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: arm-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  measure:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-latest]
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Make macos-jit the default, for the tests and the lab alike
        run: perl -0pi -e 's/(name = "macos-jit".*?default = )"\w+"/$1"on"/s or die' engine/module/gates.toml
      - run: cargo build --release --locked --package breakeven-cli
      - name: Check that both compilers run
        run: |
          echo '(module (func (export "_start")))' > "$RUNNER_TEMP/empty.wat"
          run() { target/release/breakeven run --verbose "$@" "$RUNNER_TEMP/empty.wat" 2>&1; }
          run --gate baseline=eager --gate optimize=off | grep 'baseline func'
          run --gate baseline=off --gate optimize=eager | grep 'optimized func'
      - name: The board, in each tier and on a mix
        env:
          BREAKEVEN: target/release/breakeven
        run: |
          engine/board/board.sh
          engine/board/board.sh --gate baseline=eager --gate optimize=off
          engine/board/board.sh --gate baseline=off --gate optimize=eager
          engine/board/board.sh --gate tier-seed=1
      - name: The library's tests
        run: cargo test --locked --package breakeven
      - name: The standings
        run: |
          cargo install --locked just
          just peers
          cargo lab bench peers --workloads embedded,proposals | tee -a "$GITHUB_STEP_SUMMARY"
          mkdir "$RUNNER_TEMP/record"
          git ls-files --others results | tar cf - -T - | tar xf - -C "$RUNNER_TEMP/record"
        shell: bash
      - uses: actions/upload-artifact@v7
        with:
          name: peers-${{ matrix.os }}
          path: ${{ runner.temp }}/record
