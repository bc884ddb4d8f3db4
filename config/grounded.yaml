# Do the answers follow from their passages? RAGTruth's responses, with people's labels.
# docs/findings.md has the results. The copy is FaithJudge's (vectara/FaithJudge, eval_data/): put
# ragtruth_qa.jsonl, ragtruth_summary.jsonl and ragtruth_data2txt.jsonl in the folder that
# SECONDGUESS_DATA_DIR names. The Hub's copy has more sources, so its figures will differ.
name: grounded
models:
  - {name: RAGTruth, answers: response, wrong: labels, dtype: float32}
# Each offset passes over the responses to the first 30 sources, on which the design was settled.
datasets:
  - {name: ragtruth_qa, offset: 175}
  - {name: ragtruth_summary, offset: 180}
  - {name: ragtruth_data2txt, offset: 180}
unanswered: skip  # A refusal states nothing, so it is no hallucination.
sampling: {samples: 0}
shard_size: 750
helpers:
  windows: 1
  reader: {name: HuggingFaceTB/SmolLM2-135M-Instruct, dtype: float32}
# The models read only each dataset's first answers, since the study ran on one processor core.
detectors:
  - length
  - new-words
  - new-word-share
  - word-evidence
  - word-stack
  - {name: passage-nli, limit: 306}
  - {name: passage-stack, limit: 306}
  - {name: passage-gain, limit: 60}
transfer: [{train: ragtruth_qa, test: ragtruth_summary}]
claims:
  detectors:
    - new-words
    - new-word-share
    - word-evidence
    - {name: passage-nli, limit: 306}
    - {name: passage-gain, limit: 60}
