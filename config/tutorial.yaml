# The tutorial's comparison (Panov, UncertaiNLP at EMNLP 2025), with the AIC paper's detectors beside its
# own. The tutorial names the models and the tasks. The datasets and the labels are our choice.
name: tutorial
unanswered: wrong
models:
  - meta-llama/Llama-3.1-8B  # both are gated: see docs/cluster.md
  - google/gemma-3-12b-pt
datasets: [triviaqa, sciq, nq, samsum, xsum, cnn_dailymail, wmt14, wmt19]
limit: 1000
# lm-polygraph's sampling.
sampling: {samples: 10, temperature: 1, top_k: 50, top_p: 1, repetition_penalty: 1}
helpers:
  nli: microsoft/deberta-large-mnli
  similarity: cross-encoder/stsb-roberta-large
  tagger: en_core_web_sm
  dtype: float32
detectors: papers
# A dataset's first label is the one that the tutorial's tables use.
labels:
  - nli
  - {name: chrf, tasks: [translation]}
  - rouge
  - semantic
shard_size: 250
