# Builds both programs for each platform, under the names that their `package.metadata.binstall` gives.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          # The oldest Ubuntu, since a binary needs the glibc that it was linked with.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
    env:
      TARGET: ${{ matrix.target }}
      # The first with `pthread_jit_write_protect_np`.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Build
        run: |
          # Apart, so that the lab turns on no feature of the engine's dependencies.
          cargo build --release --locked --target "$TARGET" --package breakeven-cli
          cargo build --release --locked --target "$TARGET" --package breakeven-lab
      - name: Check that the tag names this version
        run: test "$("target/$TARGET/release/breakeven" --version | cut -d ' ' -f 2)" = "${GITHUB_REF_NAME#v}"
      - name: Pack
        run: |
          mkdir dist
          for pair in breakeven-cli:breakeven breakeven-lab:breakeven-lab; do
            name=${pair%:*}-$TARGET-$GITHUB_REF_NAME
            mkdir "$name"
            cp "target/$TARGET/release/${pair#*:}" README.md CHANGELOG.md LICENSE-* "$name"
            tar czf "dist/$name.tar.gz" "$name"
          done
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/*

  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
