#!/usr/bin/env bash
# Installs the package in a new environment, and goes from `init` to a report outside the checkout.
# The argument is what pip installs, such as git+file://$PWD. By default, a wheel of this checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH
export OMP_WAIT_POLICY=passive  # CI runs other steps beside this

python3 -m venv env
[ $# -gt 0 ] || env/bin/pip wheel -q --no-deps "$checkout"
source=${1:-$(echo secondguess-*.whl)}
env/bin/pip install -q --no-compile --constraint "$checkout/envs/pins.txt" "$source" snakemake-executor-plugin-slurm
env/bin/secondguess init 'my study'
cd 'my study'
../env/bin/secondguess run study.yaml
grep -q 'has the highest mean AUROC' results/mine/report.html
../env/bin/secondguess run study.yaml --profile slurm --dry-run --forcerun sample_answers >plan.txt 2>&1
grep -q 'gpu=1' plan.txt
