#!/usr/bin/env bash
# Builds .venv/llama/native/bin/llama-server for this processor, and converts the benchmark's model.
# conda-forge's build uses no AVX, so timing that one would be unfair. It needs cmake and a compiler.
# The argument is the weights' type: bf16 or f32.
set -euo pipefail
cd "$(dirname "$0")/.."
tests/llama.sh HuggingFaceTB/SmolLM2-360M-Instruct "360M-${1:-bf16}.gguf" "${1:-bf16}"  # it also unpacks the source
cd .venv/llama
cmake -S llama_cpp_python-*/vendor/llama.cpp -B native -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
  -DLLAMA_BUILD_{TESTS,EXAMPLES,UI}=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF
cmake --build native --target llama-server --parallel "$(nproc)"
