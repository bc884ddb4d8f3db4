# Written by envs/pin.py.
channels: [conda-forge]
dependencies:
  - python=3.11
  - spacy=3.8
  - spacy-model-en_core_web_sm=3.8.0
  - pip
  - pip:
      - annotated-types==0.8.0
      - numpy==2.4.6
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pydantic-core==2.50.5
      - typing-extensions==4.16.0
      - typing-inspection==0.4.5
