# Multiple choice at a size for a laptop. docs/findings.md has the result, and says which
# questions it is for.
name: choice
models: [{name: google/flan-t5-base, dtype: float32}]
datasets:
  - {name: arc_easy, limit: 285}
  - {name: mmlu, limit: 300}
prompt: {examples: 0}
sampling: {samples: 9, temperature: 1, top_k: 40, max_new_tokens: 4}
detectors:
  - length
  - msp
  - option-largest
  - option-margin
  - option-entropy
  - vote-share
  # These ask each question three more times.
  - {name: option-agreement, limit: 150}
  - {name: option-shuffled, limit: 150}
  - {name: Largest option, method: option-largest, limit: 150}
shard_size: 100
