# shellcheck shell=bash
# The steps that both examples take. `breakeven-lab` must be on PATH.
set -euo pipefail
example=$(cd "$(dirname "$0")" && pwd)
: "${1:?give a folder to work in}"

# start FOLDER FILE...: a new repository that has only these files of the example.
start() {
    mkdir -p "$(dirname "$1")"
    mkdir "$1"
    cd "$1"
    for file in "${@:2}"; do cp -RL "$example/$file" .; done
    git init --quiet
    git config user.name >/dev/null || git config user.name example
    git config user.email >/dev/null || git config user.email example@example.com
}

# decide GATE
decide() {
    # The example's own lab.toml is just what `init` writes.
    diff "$example/lab.toml" lab.toml

    # The question and its terms are committed before anything is measured.
    breakeven-lab new "$1"
    cp "$example/plans/$1.toml" plans/
    git add --all
    git commit --quiet --message "Ask whether $1 pays"

    # A run that the machine's noise makes invalid says nothing, so it gets one more try.
    breakeven-lab bench "$1" || breakeven-lab bench "$1"
    case $(breakeven-lab status --json) in
        *'"verdict":"accept"'*) breakeven-lab flip "$1" ;;
        *'"verdict":"decline"'*) breakeven-lab decline "$1" ;;
        *) breakeven-lab adr "$1" ;;
    esac

    # This recomputes the record, and holds the ADR's figures against it.
    breakeven-lab audit
    grep -F '([record ' docs/adr/0001-"$1".md
}
