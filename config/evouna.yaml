# Existing answers with people's labels: EVOUNA's TriviaQA part (wangcunxiang/QA-Eval, EVOUNA/TQ.json).
# Put it here as evouna_triviaqa.jsonl. docs/findings.md has the result.
name: evouna
unanswered: wrong
models:
  - &reader
    name: FiD
    path: HuggingFaceTB/SmolLM2-360M-Instruct
    dtype: bfloat16
    answers: answer_fid
    correct: judge_fid
    samples: [answer_gpt35, answer_chatgpt]
  - {<<: *reader, name: GPT-3.5, answers: answer_gpt35, correct: judge_gpt35, samples: [answer_fid, answer_chatgpt]}
  - {<<: *reader, name: ChatGPT, answers: answer_chatgpt, correct: judge_chatgpt, samples: [answer_fid, answer_gpt35]}
datasets:
  - name: EVOUNA
    path: evouna_triviaqa.jsonl
    columns: {references: golden_answer, skip: improper}
    separator: /
limit: 300
shard_size: 300
detectors: [length, msp, ppl, ppl-aic, mte, consistency-lexical]
labels: [given, contains, rouge]
