# Picking among large models' stored solutions, from MurongYue/LLM_MoT_cascade. Put them here as
# mot_date_gpt35.jsonl and mot_gsm8k_gpt4.jsonl. They have no greedy answer, so the first sample
# stands in for it. docs/findings.md has the result.
name: votes
models:
  - {name: GPT-3.5, datasets: [Dates], answers: generated.0, samples: generated}
  - {name: GPT-4, datasets: [GSM8K], answers: generated.0, samples: generated}
datasets:
  - name: Dates
    path: mot_date_gpt35.jsonl
    task: qa
    columns: {references: answer}
    extract: '\d{1,2}/\d{1,2}/\d{4}'
  - {name: GSM8K, path: mot_gsm8k_gpt4.jsonl, task: math, columns: {references: answer}}
sampling: {samples: 20}
detectors: [length, vote-share, vote-entropy, consistency-lexical]
labels: [{name: exact, tasks: [qa]}, {name: number, tasks: [math]}]
