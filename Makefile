PYTHON ?= python3
BIN := .venv/bin
STUDIES := paper-3b reread small scale tutorial-small supervised choice maths votes grounded

.PHONY: demo install tagger test test-all rehearse test-cluster lint tables verify bench

demo: install
	@$(BIN)/secondguess run config/demo.yaml

install: .venv/installed

.venv/installed: envs/pins.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "secondguess needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint envs/pins.txt --editable '.[api,slurm,dev]'
	touch $@

# For the detector `focus`. With micromamba at hand, the pipeline is conda-forge's.
tagger: install
	$(BIN)/pip install --constraint envs/pins.txt --editable '.[focus]'
	$(BIN)/pip show -q en_core_web_sm 2>/dev/null || if command -v micromamba; then \
		micromamba create -qy -p $(CURDIR)/.venv/tagger -c conda-forge --no-deps spacy-model-en_core_web_sm=3.8.0 && \
		cp -R $$(find .venv/tagger -name 'en_core_web_sm*' -prune) .venv/lib/python3*/site-packages/; \
	else $(BIN)/python -m spacy download en_core_web_sm; fi

# Two files at a time. Idle threads must sleep, or two models slow each other many times over.
PYTEST := OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder --durations 15

test: install
	$(PYTEST) tests/unit src

# It adds the tests that run the workflow, a one-machine SLURM and the guides.
test-all: test
	$(PYTEST) tests/workflow tests/system

# The paper's and the tutorial's own configs, on tiny models from a stand-in Hub.
rehearse: tagger
	$(BIN)/pytest -m rehearsal

# The README's cluster lines, with conda and SLURM. docs/cluster.md says what it needs.
test-cluster: install
	CI=true $(BIN)/pytest -m conda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tables: install
	set -e; for study in $(STUDIES); do $(BIN)/secondguess rebuild config/$$study.yaml; done

verify: install
	$(BIN)/secondguess verify config/reread.yaml
	$(BIN)/secondguess verify config/paper-3b.yaml --dataset triviaqa --questions 8

bench: install
	benchmarks/all.sh "$(QUESTIONS)"
