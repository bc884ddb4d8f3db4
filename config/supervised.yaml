# The tutorial's trained detectors and its three transfer tables, at a size for a laptop.
name: supervised
unanswered: wrong
models:
  - name: HuggingFaceTB/SmolLM2-360M-Instruct
    dtype: bfloat16
    datasets: [triviaqa, nq, samsum, wmt14]
  - name: HuggingFaceTB/SmolLM2-135M-Instruct
    dtype: bfloat16
    datasets:
      [wikibio, factbench_felm, factbench_factcheck, factbench_factool, mushroom_en, mushroom_de, mushroom_zh]
datasets:
  - {name: triviaqa, ids: config/ids/triviaqa-sample.txt, limit: 400}
  - {name: nq, limit: 400}
  - {name: samsum, limit: 200, sampling: {max_new_tokens: 64}}
  - {name: wmt14, limit: 200}
  - {name: wikibio, limit: 120, sampling: {max_new_tokens: 64}}
  - {name: factbench_felm, limit: 80, sampling: {max_new_tokens: 64}}
  - {name: factbench_factcheck, limit: 50, sampling: {max_new_tokens: 64}}
  - {name: factbench_factool, sampling: {max_new_tokens: 64}}
  - {name: mushroom_en, sampling: {max_new_tokens: 64}}
  - {name: mushroom_de, limit: 80, sampling: {max_new_tokens: 64}}
  - {name: mushroom_zh, limit: 20, sampling: {max_new_tokens: 64}}
sampling: {samples: 0}
helpers: {tagger: en_core_web_sm}
detectors:
  [length, msp, ppl, probe, saplma, mind, factoscope, sheeps, slobodkin, satmd, lookback-lens, tad, {name: uhead, width: 32}]
labels:
  - {name: rouge, tasks: [qa]}
  - {name: chrf, tasks: [translation]}
  # Few summaries reach the usual 0.5, and a detector needs both kinds to learn from.
  - {name: ROUGE-L 0.3, method: rouge, threshold: 0.3, tasks: [summarisation]}
claims:
  datasets: []
  detectors:
    - msp
    - ppl
    - max-entropy
    - probe
    - saplma
    - lookback-lens
    - {name: uhead, width: 32, context: 4, epochs: 5}
    - {name: aic, limit: 12}
    - {name: selfcheck-nli, limit: 12}
    - {name: p-true, limit: 12}
    - {name: attention-score, limit: 12}
    - {name: focus, limit: 12}
    - {name: ccp, limit: 4}
    - {name: token-sar, limit: 4}
transfer:
  - {train: triviaqa}
  - {train: wikibio, test: [factbench_felm, factbench_factcheck, factbench_factool]}
  - {train: mushroom_en, test: [mushroom_de, mushroom_zh]}
shard_size: 200
