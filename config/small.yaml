# The whole AIC paper at a size for a laptop. It shares its generations with scale.yaml.
name: small
unanswered: wrong
models:
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: bfloat16}
  - {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, dtype: bfloat16}
datasets:
  - nq
  - {name: triviaqa, ids: config/ids/triviaqa-sample.txt}
  - halueval
limit: 400
prompt: {examples: 4}
detectors:
  - length
  - msp
  # As in config.yaml, these two are the variants in the AIC authors' code.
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
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  dataset: triviaqa
  thresholds: {rouge: [0.3, 0.5, 0.7], semantic: [0.7, 0.8, 0.9]}
  detectors: [aic, ppl-aic, energy-aic]
  samples: [5, 10, 15, 20, 25]
  layers: all
  temperature: [0.3, 0.5, 0.7, 1.0]
  top_k: [3, 5, 10, 30]
shard_size: 200
