# Narrow intervals and the claim about model size: more questions, and no NLI or similarity model.
name: scale
unanswered: wrong
models:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, dtype: bfloat16}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: bfloat16}
  - {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, dtype: bfloat16}
datasets:
  - nq
  - {name: triviaqa, ids: config/ids/triviaqa-sample.txt}
  - halueval
limit: 1000
prompt: {examples: 4}
detectors:
  - length
  - msp
  # As in config.yaml, these two are the variants in the AIC authors' code.
  - {name: eigenscore, scale: covariance, state: predicting}
  - {name: lne, token: largest}
  - aic
  - aic-blackbox
  - aic-printed
  - ppl
  - ppl-aic
  - energy
  - energy-aic
labels: [rouge, semantic]
# The same largest sample count as in small.yaml, so that the two share this generation too.
sweeps:
  model: HuggingFaceTB/SmolLM2-360M-Instruct
  dataset: triviaqa
  detectors: [aic, ppl-aic, energy-aic]
  samples: [5, 10, 15, 20, 25]
  layers: all
shard_size: 200
