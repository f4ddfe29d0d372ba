# Reruns every decided plan on several kinds of machine. A job fails if a verdict no longer holds.
name: Lab recheck

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  recheck:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
          - os: ubuntu-24.04
          # The workloads' toolchains have only been tried on x86-64, and this gate needs none of them.
          - os: ubuntu-24.04-arm
            gates: endtable
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: WebAssembly/testsuite
          ref: 193e551ff22663995b1ac95dc62344133669e14b
          path: .cache/spec-testsuite
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - if: ${{ !matrix.gates }}
        uses: mamba-org/setup-micromamba@v3
      - name: Recheck
        env:
          GATES: ${{ matrix.gates }}
        run: |
          read -ra gates <<< "$GATES"
          echo '```' >> "$GITHUB_STEP_SUMMARY"
          cargo lab calibrate | tee -a "$GITHUB_STEP_SUMMARY"
          cargo lab recheck "${gates[@]}" | tee -a "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: records-${{ matrix.os }}
          path: results/scratch/
