# The tutorial's three transfer tables at its scale. We do not have its data, so the
# model, the datasets and the labels are our choice. FactBench needs a copy in `data_dir`.
name: tutorial-supervised
unanswered: wrong
models: [meta-llama/Llama-3.1-8B-Instruct]  # gated: see docs/cluster.md
datasets:
  - triviaqa
  - samsum
  - cnn_dailymail
  - wmt19
  - wikibio
  - factbench_felm
  - factbench_factcheck
  - factbench_factool
  - mushroom_en
  - mushroom_de
  - mushroom_zh
limit: 2000
sampling: {samples: 0, temperature: 1, top_k: 50, top_p: 1, repetition_penalty: 1}
helpers:
  nli: microsoft/deberta-large-mnli
  similarity: cross-encoder/stsb-roberta-large
  tagger: en_core_web_sm
  dtype: float32
detectors: [msp, probe, saplma, mind, factoscope, sheeps, slobodkin, satmd, lookback-lens, tad, uhead]
labels:
  - nli
  - {name: chrf, tasks: [translation]}
  - {name: ROUGE-L 0.3, method: rouge, threshold: 0.3, tasks: [summarisation]}
claims:
  datasets: []
  samples: 10
  detectors: [all, probe, saplma, lookback-lens, uhead]
transfer:
  - {train: triviaqa}
  - {train: wikibio, test: [factbench_felm, factbench_factcheck, factbench_factool]}
  - {train: mushroom_en, test: [mushroom_de, mushroom_zh]}
shard_size: 100
