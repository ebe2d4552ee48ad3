#!/usr/bin/env bash
# Measures what docs/performance.md shows: `tools/publish.sh FOLDER PART...`, in the clone, with finbench installed.
# Each part replaces its own files once it has passed. results/published/README.md says which parts each machine needs.
set -euo pipefail
folder=$1 python=${PYTHON:-python3} scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$folder"

finbench() { "$python" -m finbench "$@" --no-tuned --results "$scratch"; }
on() { finbench run "${@:2}" --platform "$1"; }
suite() { on "$1" all --precision fp32,fp64 --repeat 3 "${@:2}"; }

suite-gpu() { suite nvidia --backend all; }
suite-cuda() { suite nvidia --backend cuda; }
suite-portable() { suite nvidia --backend opencl --portable; }
suite-numba() { suite cpu --backend numba; }
suite-openmp() { suite cpu --backend openmp; }
large() { finbench score --class large --platform nvidia --backend cuda; }
# With the host's CPU too, so that a report can say at what size the GPU overtakes it.
latency() {
    on nvidia black-scholes --latency --size 1..100k --backend all --label latency
    on cpu black-scholes --latency --size 1..100k --backend numba --label latency
}
sweep() { on nvidia black-scholes monte-carlo bonds libor --backend cuda --size 1k..1M --label sweep; }
libraries() { on nvidia black-scholes greeks monte-carlo cva value-at-risk --backend torch,jax,cupy; }
other-sizes() {
    on nvidia black-scholes --size 50M --backend all --precision fp32,fp64
    on nvidia monte-carlo --size 4M --backend all --precision fp32,fp64
    on nvidia quasi-monte-carlo --size 2^22 --backend all
    on nvidia longstaff-schwartz --size 2^15,2^20 --set steps=100 --backend all
    on nvidia finite-difference --size 2^16 --backend all --precision fp32,fp64
    on nvidia bonds repo libor --set dataset=financebench --set greeks=none --backend all
    on nvidia binomial --set exercise=european --backend all
}
# A shared CPU's speed drifts, so each benchmark goes through every compiler before the next starts.
compilers() {
    for name in $("$python" -c 'from finbench.benchmarks import BUILT_IN; print(*(each.name for each in BUILT_IN))'); do
        on cpu "$name" --backend numba,opencl,openmp --compiler "${CLANG:-clang++}" --label compilers
        on cpu "$name" --backend openmp --compiler g++ --label compilers
        on cpu "$name" --backend sycl --label compilers
    done
}
# NumPy's references are slow, so these are smaller than the defaults.
over-numpy() {
    for work in longstaff-schwartz:50k "heston-greeks:4k --set steps=16" libor:5k quasi-monte-carlo:2^14 \
        finite-difference:256 cva:512 autocallable:4k value-at-risk:4096 heston-calibration:512; do
        # shellcheck disable=SC2086
        on cpu "${work%%:*}" --size ${work#*:} --backend numba,numpy --precision fp64 --label over-numpy
    done
}
table() { "$python" "${@:2}" > "$scratch/table" && cp "$scratch/table" "$folder/$1.csv"; }
profile() { table profile tools/profile_kernels.py; }
calls() { table waiting tools/waiting.py calls; }
waiting() { table waiting tools/waiting.py; }
peers() { "$python" -m peers --csv "$folder/peers.csv"; }

shopt -s nullglob
for part in "${@:2}"; do
    "$part"
    rm -f "$folder/$part"-[0-9]*.json.gz
    number=0
    for record in "$scratch"/*.json; do
        number=$((number + 1))
        gzip -9n < "$record" > "$folder/$part-$number.json.gz"
    done
    rm -f "$scratch"/*
done
