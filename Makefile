PYTHON ?= python3
BIN := .venv/bin
SNAKEMAKE := $(BIN)/snakemake --cores all
STUDIES := small scale
# Evaluation and rendering: the rules that read nothing but committed files.
TABLE_RULES := compute_auroc compute_correlations find_thresholds evaluate_sweeps judge_claims \
	compare_published render_tables render_figure render_paper

.PHONY: demo install test test-cluster lint tables verify

demo: install
	$(SNAKEMAKE) --configfile config/demo.yaml --quiet rules host

install: .venv/installed

.venv/installed: envs/pins.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "secondguess needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint envs/pins.txt --editable '.[slurm,dev]'
	touch $@

test: install
	$(BIN)/pytest

# The literal cluster command with conda environments built from envs/. docs/cluster.md says what it needs.
test-cluster: install
	CI=true $(BIN)/pytest -m conda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tables: install
	set -e; for study in $(STUDIES); do \
		$(SNAKEMAKE) paper_figures/$$study/paper.tex --configfile config/$$study.yaml \
			--forceall --allowed-rules $(TABLE_RULES) --quiet rules host; \
	done

verify: install
	$(BIN)/python -m secondguess.study.verify config/small.yaml
