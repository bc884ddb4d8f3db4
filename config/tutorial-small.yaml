# The tutorial's comparison at a size for a laptop. Its QA answers are the first 200 of small.yaml's.
name: tutorial-small
unanswered: wrong
models:
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, dtype: bfloat16}
  - {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, dtype: bfloat16, datasets: [nq, triviaqa]}
datasets:
  - nq
  - {name: triviaqa, ids: config/ids/triviaqa-sample.txt}
  # The repetition penalty covers the prompt, so it would keep samples from copying its names.
  - {name: wmt14, sampling: {repetition_penalty: 1}}
  - {name: samsum, sampling: {repetition_penalty: 1, max_new_tokens: 64}}
limit: 200
helpers: {tagger: en_core_web_sm}
detectors: [papers, msp-line, {name: sar, limit: 50}]
labels:
  - nli
  - {name: chrf, tasks: [translation]}
  - rouge
# The same largest sample count as in small.yaml, so that the two share this generation too.
sweeps: {dataset: triviaqa, detectors: [aic, ppl-aic, energy-aic], samples: [5, 10, 15, 20, 25]}
shard_size: 200
