#!/usr/bin/env bash
# From `init` to a cited ADR: walk.sh FOLDER. It needs what requirements.txt lists.
. "$(dirname "$0")/../steps.sh"

start "$1/winch" run.py corpus
breakeven-lab init 'python3 {program} {gate.compiler} {module} {n}' --program run.py \
    --gate compiler=cranelift,winch --manifest corpus/manifest.toml --phases compile,instantiate,execute
decide compiler
