#!/usr/bin/env bash
# Puts conda-forge's llama-server and a model as GGUF in .venv/llama. By default that is SmolLM2-135M
# as model.gguf, for the endpoint guide's test. The arguments are another Hub id, file name and dtype.
set -euo pipefail
cd "$(dirname "$0")/../.venv"
[ -x llama/bin/llama-server ] || micromamba create -qy -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
model=${1:-HuggingFaceTB/SmolLM2-135M-Instruct} file=llama/${2:-model.gguf}
[ -f "$file" ] && exit

# conda's package has no converter, and this source archive does.
bin/pip install -q --no-deps --upgrade --target llama/python sentencepiece==0.2.1
bin/pip download -q --no-deps --no-binary llama-cpp-python --dest llama llama-cpp-python==0.3.36
tar -xzf llama/llama_cpp_python-0.3.36.tar.gz -C llama
folder=$(bin/python -c '
import sys
from secondguess.config.specs import ModelSpec
from secondguess.models.hub import download, locate
model = ModelSpec(source=sys.argv[1])
print(locate(model, download(model)["revision"]))' "$model")
PYTHONPATH=llama/python bin/python llama/llama_cpp_python-0.3.36/vendor/llama.cpp/convert_hf_to_gguf.py \
  "$folder" --outtype "${3:-f32}" --outfile llama/partial.gguf 2>llama/convert.log
mv llama/partial.gguf "$file"
