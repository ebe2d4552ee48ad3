#!/usr/bin/env bash
# Measures what docs/performance.md shows: `tools/publish.sh gpu|cpu FOLDER`, in the clone, with finbench installed.
set -euo pipefail
kind=$1 folder=$2
python=${PYTHON:-python3}
mkdir -p "$folder"
if [ -n "$(ls "$folder")" ]; then
    echo "$folder isn't empty, and its records would be pooled with these." >&2
    exit 2
fi

finbench() { "$python" -m finbench "$@" --platform "$platform" --backend all --no-tuned --results "$folder"; }
run() { finbench run "$@"; }
score() { finbench score; }

if [ "$kind" = gpu ]; then
    platform=nvidia
    score
    run black-scholes --size 50M --precision fp32,fp64
    run greeks --size 50M
    run implied-vol --size 10M
    run monte-carlo --size 4M --precision fp32,fp64
    run monte-carlo --size 4M --set payoff=asian
    run bonds repo --set dataset=financebench
    run binomial --set exercise=european
    "$python" tools/profile_kernels.py > "$folder/profile.csv"
    "$python" tools/waiting.py calls > "$folder/waiting.csv"
else
    platform=cpu
    score
    "$python" tools/waiting.py > "$folder/waiting.csv"
fi
"$python" -m peers --on "$kind" --csv "$folder/peers.csv"
