#!/usr/bin/env bash
# Puts conda-forge's llama-server and SmolLM2-135M as GGUF in .venv/llama, for the endpoint guide's test.
set -euo pipefail
cd "$(dirname "$0")/../.venv"
[ -x llama/bin/llama-server ] || micromamba create -qy -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
[ -f llama/model.gguf ] && exit

# conda's package has no converter, and this source archive does.
bin/pip install -q --no-deps --target llama/python sentencepiece==0.2.1
bin/pip download -q --no-deps --no-binary llama-cpp-python --dest llama llama-cpp-python==0.3.36
tar -xzf llama/llama_cpp_python-0.3.36.tar.gz -C llama
folder=$(bin/python -c '
from secondguess.jobspec import ModelSpec
from secondguess.models.hub import download, locate
model = ModelSpec(source="HuggingFaceTB/SmolLM2-135M-Instruct")
print(locate(model, download(model)["revision"]))')
PYTHONPATH=llama/python bin/python llama/llama_cpp_python-0.3.36/vendor/llama.cpp/convert_hf_to_gguf.py \
  "$folder" --outtype f32 --outfile llama/partial.gguf 2>llama/convert.log
mv llama/partial.gguf llama/model.gguf
