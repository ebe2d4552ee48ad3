#!/usr/bin/env bash
# Measures what docs/performance.md shows: `tools/publish.sh FOLDER PART...`, in the clone, with finbench installed.
# results/published/README.md says which parts each machine needs.
set -euo pipefail
folder=$1 python=${PYTHON:-python3}
mkdir -p "$folder"

on() { "$python" -m finbench run "${@:2}" --platform "$1" --no-tuned --results "$folder"; }

# The built-in benchmarks that a machine's record of the score lacks.
outside-the-suite() {
    local names
    names=$("$python" -c 'from finbench.benchmarks import BUILT_IN
from finbench.records.suite import newest_suite
print(*(each.name for each in BUILT_IN if each.name not in newest_suite().cases))')
    # shellcheck disable=SC2086
    [ -z "$names" ] || on "$1" $names --backend all --precision fp32,fp64
}
outside-gpu() { outside-the-suite nvidia; }
outside-cpu() { outside-the-suite cpu; }
energy() { on nvidia all --backend cuda --energy --label energy; }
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
profile() { "$python" tools/profile_kernels.py > "$folder/profile.csv"; }
peers() { "$python" -m peers --csv "$folder/peers.csv"; }
calls() { "$python" tools/waiting.py calls > "$folder/waiting.csv"; }
waiting() { "$python" tools/waiting.py > "$folder/waiting.csv"; }
# NumPy's references are slow, so these are smaller than the defaults.
over-numpy() {
    for work in longstaff-schwartz:50k "heston-greeks:4k --set steps=16" libor:5k quasi-monte-carlo:2^14 \
        finite-difference:256 cva:512 autocallable:4k value-at-risk:4096 heston-calibration:512; do
        # shellcheck disable=SC2086
        on cpu "${work%%:*}" --size ${work#*:} --backend numba,numpy --precision fp64 --label over-numpy
    done
}

for part in "${@:2}"; do "$part"; done
# The JSON has all that the CSV has.
rm -f "$folder"/[0-9]*.csv
