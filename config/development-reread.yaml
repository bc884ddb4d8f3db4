# Questions that no other study reports, on which `reread` and `stack` were settled.
# benchmarks/reread.py compares their variants here. evouna.yaml says where EVOUNA's file comes from.
name: development-reread
unanswered: wrong
models:
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: float32}
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, dtype: float32, datasets: [EVOUNA, sciq, nq]}
datasets:
  - &trivia
    name: EVOUNA
    path: evouna_triviaqa.jsonl
    columns: {references: golden_answer}
    separator: /
    ids: config/ids/evouna-development.txt
  - {name: sciq, offset: 400}
  - {name: nq, offset: 2000}
  # The paper's prompt has no examples, and then many answers are whole sentences.
  - {<<: *trivia, name: EVOUNA without examples, prompt: {examples: 0}}
limit: 160
prompt: {examples: 4}
sampling: {samples: 0}
detectors: [length, msp, reread]
labels: [rouge, contains]
shard_size: 160
