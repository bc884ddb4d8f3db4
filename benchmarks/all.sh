#!/usr/bin/env bash
# Reruns every benchmark of docs/performance.md, and rewrites that page's figures.
# The argument is a file of TriviaQA questions. Run nothing else on the machine meanwhile.
set -euo pipefail
questions=$(realpath "${1:?Name a file of questions: make bench QUESTIONS=triviaqa.jsonl}")
cd "$(dirname "$0")/.."

benchmarks/llama_native.sh
python3 -m venv .venv/polygraph
.venv/polygraph/bin/pip install -q lm-polygraph==0.7.0 "$(grep '^torch==' envs/pins.txt)"

.venv/bin/python benchmarks/sampler.py --questions "$questions" --out benchmarks/sampler.csv \
  --llama .venv/llama/native/bin/llama-server .venv/llama/360M.gguf
.venv/bin/python benchmarks/sampler.py --questions "$questions" --out benchmarks/general.csv \
  --general --examples 4 --few 12 --count 12 --dtype float32
.venv/bin/python benchmarks/study.py .venv/polygraph/bin/python "$questions"
.venv/bin/python benchmarks/scale.py
.venv/bin/python benchmarks/existing.py --out benchmarks/existing.csv
.venv/bin/python benchmarks/savings.py
.venv/bin/python docs/reference.py
