# The AIC paper's study (Li et al., Findings of ACL 2026). config/README.md lists the keys.
name: paper
unanswered: wrong
models:
  # The authors' notebook runs float32. `dtype: float32` does too, at twice the memory.
  - meta-llama/Llama-3.1-8B-Instruct  # gated: see docs/cluster.md
  - Qwen/Qwen2.5-7B-Instruct
  - Qwen/Qwen2.5-14B-Instruct  # 30 GB in bfloat16; for smaller cards, {name: ..., gpus: 2}
datasets: [nq, triviaqa, halueval]
limit: 1000
prompt: {examples: 0}
sampling: {samples: 9, temperature: 0.5, top_k: 5, top_p: 0.99, repetition_penalty: 1.2, max_new_tokens: 512}
helpers:
  nli: microsoft/deberta-large-mnli
  similarity: cross-encoder/stsb-roberta-large
  embedding: sentence-transformers/nli-roberta-large
  dtype: float32
detectors:
  - length
  - msp
  # The published EigenScore and LNE come from these variants, in the authors' code.
  - {name: eigenscore, scale: covariance, state: predicting}
  - {name: lne, token: largest}
  - sar
  - se
  - aic
  - aic-blackbox
  - aic-printed
  - ppl
  - ppl-aic
  - energy
  - energy-aic
  - ccp
  - ccp-aic
labels: [rouge, semantic]
sweeps:
  model: meta-llama/Llama-3.1-8B-Instruct
  dataset: nq
  label: semantic
  thresholds: {rouge: [0.3, 0.5, 0.7], semantic: [0.7, 0.8, 0.9]}
  detectors: [aic, ppl-aic, energy-aic]
  samples: [5, 10, 15, 20, 25]
  layers: all
  temperature: [0.3, 0.5, 0.7, 0.9, 1.0]
  top_k: [3, 5, 10, 20, 30]
shard_size: 500
