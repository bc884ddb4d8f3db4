name: mine
models:
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, thinking: false}
datasets:
  - {name: questions, path: questions.csv}  # or built in: nq, triviaqa, halueval
limit: 100
seeds: [0, 1]
sampling: {samples: 5}

detectors:
  - msp
  - lexical-similarity
  - {name: second-try, path: detector.py, grid: {layer: [8, 16, 24]}}
baselines: [lexical-similarity]  # what it must beat
labels: [contains]

tables:
  - name: main
    rows: [msp, lexical-similarity, second-try]
    titles: {questions: Questions}
    caption: Detecting wrong answers.
    width: column
