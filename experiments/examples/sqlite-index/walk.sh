#!/usr/bin/env bash
# From `init` to a cited ADR: walk.sh FOLDER
. "$(dirname "$0")/../steps.sh"

start "$1/sqlite-index" orders.py
breakeven-lab init 'python3 {program} {gate.index} {n}' --program orders.py \
    --gate index=off,on --work 50 --phases index,query
decide index
