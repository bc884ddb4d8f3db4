# Run it with `secondguess run study.yaml`. Only name, models and datasets are required.
name: mine  # the report will be results/mine/report.html

models:
  - name: HuggingFaceTB/SmolLM2-360M-Instruct  # a Hub id, or your checkpoint's folder
    thinking: false  # a reasoning model answers at once. With true, it reasons first.
    # adapter: my-lora  # a PEFT adapter for it: a Hub id or a folder
  # Behind an OpenAI-compatible server, with the key in $OPENAI_API_KEY:
  # - {name: my-model, endpoint: "http://127.0.0.1:8080/v1"}
  # Answers that are in the file already, in the column `response`:
  # - {name: my-bot, answers: response, path: HuggingFaceTB/SmolLM2-360M-Instruct}
  # Those of a chat log or another tool's file, with their feedback and log-probabilities:
  # - {name: my-bot, answers: true}

datasets:
  # CSV, TSV, xlsx, JSON, JSON Lines or Parquet. `secondguess questions FILE` shows how it is read.
  - {name: questions, path: questions.csv}
  # - {name: triviaqa, limit: 500}  # built in

# limit: 1000  # the first N questions of each dataset. A few hundred tell detectors apart.

# `secondguess detectors` lists them, and `all` takes every one that the models can serve.
# Adding one later samples no answer again.
detectors: [length, msp, ppl, ppl-aic, lne, lexical-similarity]

# How answers are judged. `nli` in first place agrees better with people, and downloads 1.7 GB.
labels: [contains, rouge]

sampling: {samples: 9, temperature: 0.5, max_new_tokens: 32}

# The default prompt asks for a short answer, after four worked examples. For your own:
# prompt: {template: "Answer briefly: {question}"}
