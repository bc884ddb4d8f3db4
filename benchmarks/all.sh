#!/usr/bin/env bash
# Reruns every benchmark of docs/performance.md, and rewrites that page's figures. The argument is a
# file of TriviaQA questions, and the page explains the variables. Run nothing else meanwhile.
set -euo pipefail
usage="make bench QUESTIONS=triviaqa.jsonl ARTICLES=articles.jsonl"
questions=$(realpath -e "${1:?Name a file of questions: $usage}")
articles=$(realpath -e "${ARTICLES:?Name a file of articles: $usage}")
read -ra peers <<<"${PEERS:-128 64 8 4 4}"
read -ra existing <<<"${EXISTING:-25000 100000}"
cd "$(dirname "$0")/.."
python=.venv/bin/python

# Every engine gets the dtype that a study would choose here.
gguf=$($python -c '
import torch
from secondguess.models.hardware import has_bfloat16
print("bf16" if has_bfloat16(torch.device("cpu")) else "f32")')
benchmarks/llama_native.sh "$gguf"
benchmarks/vllm.sh
python3 -m venv .venv/polygraph
.venv/polygraph/bin/pip install -q lm-polygraph==0.7.0 "$(grep '^torch==' envs/pins.txt)"

$python benchmarks/peers.py "$questions" "$articles" --vllm .venv/vllm/bin/python \
  --counts "${peers[@]}" ${EAGER:+--eager}
$python benchmarks/sampler.py --questions "$questions" --out benchmarks/sampler.csv \
  --few "${FEW:-16}" --count "${MANY:-200}" \
  --llama .venv/llama/native/bin/llama-server ".venv/llama/360M-$gguf.gguf"
$python benchmarks/sampler.py --questions "$questions" --out benchmarks/general.csv \
  --general --examples 4 --few "${FEW:-16}" --count "${FEW:-16}" --dtype float32
$python benchmarks/gpu_traffic.py --out benchmarks/gpu_traffic.csv
$python benchmarks/helpers.py "$questions" --count "${HELPERS:-100}" ${BASELINE:+--baseline "$BASELINE"}
$python benchmarks/study.py .venv/polygraph/bin/python "$questions" --count "${STUDY:-100}"
$python benchmarks/scale.py --questions "${SCALE:-100000}"
$python benchmarks/existing.py --rows "${existing[@]}" --out benchmarks/existing.csv
$python docs/reference.py
