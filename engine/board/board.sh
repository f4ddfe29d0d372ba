#!/usr/bin/env bash
# Runs the board on the spec suite, its legacy exceptions and its proposal folders, and on the
# component model's scripts if they are beside it in component-tests.
#
#     board.sh [SUITE] [OPTIONS OF `breakeven wast`]...
#
# Without SUITE it uses clones of the pinned revisions, made on first use in .cache.
# The binary is $BREAKEVEN, or else cargo builds it.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)

# clone REPOSITORY REVISION FOLDER
clone() {
    [[ -d $3/.git ]] || git init --quiet "$3"
    if [[ $(git -C "$3" rev-parse --quiet --verify HEAD) != "$2" ]]; then
        git -C "$3" fetch --quiet --depth 1 "https://github.com/WebAssembly/$1" "$2"
        git -C "$3" checkout --quiet "$2"
    fi
}

if [[ $# -gt 0 && $1 != -* ]]; then
    suite=$1
    shift
    if [[ ! -d $suite ]]; then
        echo "error: there is no folder of spec scripts at $suite" >&2
        exit 1
    fi
else
    suite=$root/.cache/spec-testsuite
    clone testsuite 193e551ff22663995b1ac95dc62344133669e14b "$suite"
    clone component-model 6d281648bd89caf885a7adcc412962dbd2425ab7 "$root/.cache/component-model"
    ln -sfn component-model/test "$root/.cache/component-tests"
fi

folders=("$suite")
for folder in "$suite"/{legacy,proposals/{threads,wide-arithmetic,custom-page-sizes}} "$(dirname "$suite")/component-tests"; do
    if [[ -d $folder ]]; then folders+=("$folder"); fi
done

if [[ -n ${BREAKEVEN:-} ]]; then
    exec "$BREAKEVEN" wast "$@" "${folders[@]}"
fi
exec cargo run --quiet --release --manifest-path "$root/Cargo.toml" --package breakeven-cli -- \
    wast "$@" "${folders[@]}"
