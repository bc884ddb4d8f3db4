# Worked solutions at a size for a laptop. docs/findings.md has the result.
name: maths
models: [{name: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: float32}]
datasets: [{name: svamp, limit: 300}]
sampling: {samples: 5, temperature: 0.7, top_k: 40, max_new_tokens: 128}
detectors:
  - length
  - msp
  - ppl
  - ppl-aic
  - mte
  - self-certainty
  - deepconf
  - vote-share
  - vote-entropy
shard_size: 50
