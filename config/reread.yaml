# `reread` and `stack-greedy` against `msp`, from the greedy answer alone. Both were settled on
# development-reread.yaml before any of these questions was scored.
name: reread
unanswered: wrong
models:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, dtype: float32}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: float32}
datasets:
  - nq
  - {name: triviaqa, ids: config/ids/triviaqa-sample.txt}
  - halueval
limit: 600
prompt: {examples: 4}
sampling: {samples: 0}
detectors: [length, msp, ppl, reread, stack-greedy]
labels: [rouge, contains]
transfer: [{train: triviaqa}]
shard_size: 300
