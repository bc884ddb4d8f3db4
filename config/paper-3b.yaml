# The AIC paper's prompt, sampling, detectors and labels on one smaller model, with `reread`, the
# stacks and the label `nli` beside them. It is cut to fit two processor cores: docs/artifact.md lists
# how. With a GPU, take `limit`, `max_new_tokens`, `helpers`, `sar` and `sweeps` from config.yaml.
name: paper-3b
unanswered: wrong
models:
  - {name: HuggingFaceTB/SmolLM3-3B, thinking: false, dtype: float32, batch_size: 50}
datasets:
  - nq
  - {name: triviaqa, ids: config/ids/triviaqa-sample.txt}
  - halueval
limit: 150
prompt: {examples: 0}
sampling: {samples: 9, temperature: 0.5, top_k: 5, top_p: 0.99, repetition_penalty: 1.2, max_new_tokens: 32}
detectors:
  - length
  - msp
  - reread
  - stack-greedy
  - stack
  # The published EigenScore and LNE come from these variants, in the authors' code.
  - {name: eigenscore, scale: covariance, state: predicting}
  - {name: lne, token: largest}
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
labels: [nli, rouge, semantic]
sweeps:
  dataset: nq
  label: semantic
  detectors: [aic, ppl-aic, energy-aic]
  thresholds: {rouge: [0.3, 0.5, 0.7], semantic: [0.7, 0.8, 0.9]}
  samples: [3, 5, 7, 9]
  layers: all
shard_size: 100
