#!/usr/bin/env bash
# Builds the feature workloads into built/.
set -euo pipefail
cd "$(dirname "$0")"
. ../tools/toolchains.sh
mkdir -p built

for source in *.wat; do
    assemble "$source" "built/${source%.wat}.wasm"
done

# Two modules stay as text, to time parsing. The large one has 1,500 renamed copies of fuel.wat's functions.
with_prelude fuel.wat >built/text-small.wat
functions=$(<fuel.wat)
{
    cat built/text-small.wat
    for ((copy = 0; copy < 1500; copy++)); do
        renamed=${functions//\$fibonacci/\$fibonacci$copy}
        renamed=${renamed//\$count_ones/\$count_ones$copy}
        echo "${renamed//\$run/\$run$copy}"
    done
} >built/text-large.wat
