#!/bin/sh
# On a GPU: the exactness tests on CUDA, then the benchmark with a random-weight model of
# Llama-3.1-8B's shape. It needs torch, transformers and pytest, 60 GB on the card, and no network.
set -eu
cd "$(dirname "$0")/.."
python3 -c 'import torch; assert torch.cuda.is_available(), "torch sees no GPU"'
PYTHONPATH=src python3 -m pytest -q --noconftest -m "gpu or not gpu" tests/unit/backends/test_sampler.py \
  tests/unit/backends/test_attention.py tests/unit/models/test_pairs.py
python3 benchmarks/sampler.py --random-llama --count 256 --few 16 --batch 32
python3 benchmarks/sampler.py --random-llama --count 512 --memory
