#!/usr/bin/env bash
# Runs the README's first lines as they stand, in a new clone and an empty environment. Then checks
# that the installed package plans for a cluster outside the clone.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH
export OMP_WAIT_POLICY=passive  # CI runs other steps beside this

python3 -m venv env
. env/bin/activate
git clone -q "$checkout" clone
cd clone
awk '/^```$/ {exit} inside; /^```sh$/ {inside = 1}' README.md >../lines.sh
PIP_QUIET=1 bash -e ../lines.sh
grep -q 'Checker.from_study' my-study/results/mine/report.html

pip install -q '.[slurm]'
mv my-study '../my study'
cd '../my study'
rm -r ../clone
secondguess doctor
secondguess run study.yaml --profile slurm --dry-run --forcerun sample_answers >plan.txt 2>&1
grep -q 'gpu=1' plan.txt
