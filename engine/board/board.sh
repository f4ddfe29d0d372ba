#!/usr/bin/env bash
# Runs the board on the spec suite, its legacy exceptions and its proposal folders.
#
#     board.sh [SUITE] [OPTIONS OF `breakeven wast`]...
#
# Without SUITE it uses a clone of the pinned revision, made on first use in .cache/spec-testsuite.
# The binary is $BREAKEVEN, or else cargo builds it.
set -euo pipefail

revision=193e551ff22663995b1ac95dc62344133669e14b
root=$(cd "$(dirname "$0")/../.." && pwd)

if [[ $# -gt 0 && $1 != -* ]]; then
    suite=$1
    shift
    if [[ ! -d $suite ]]; then
        echo "error: there is no folder of spec scripts at $suite" >&2
        exit 1
    fi
else
    suite=$root/.cache/spec-testsuite
    [[ -d $suite/.git ]] || git init --quiet "$suite"
    if [[ $(git -C "$suite" rev-parse --quiet --verify HEAD) != "$revision" ]]; then
        git -C "$suite" fetch --quiet --depth 1 https://github.com/WebAssembly/testsuite "$revision"
        git -C "$suite" checkout --quiet "$revision"
    fi
fi

folders=("$suite")
for folder in legacy proposals/{threads,wide-arithmetic,custom-page-sizes}; do
    if [[ -d $suite/$folder ]]; then folders+=("$suite/$folder"); fi
done

if [[ -n ${BREAKEVEN:-} ]]; then
    exec "$BREAKEVEN" wast "$@" "${folders[@]}"
fi
exec cargo run --quiet --release --manifest-path "$root/Cargo.toml" --package breakeven-cli -- \
    wast "$@" "${folders[@]}"
