#!/usr/bin/env bash
# Redraws the rule graph of architecture.md. It needs Graphviz.
set -euo pipefail
cd "$(dirname "$0")/.."
.venv/bin/snakemake --rulegraph --cores 1 --configfile config/paper-3b.yaml --config claims=true |
  tred | dot -Gnodesep=0.12 -Granksep=0.3 -Nheight=0.3 -Nmargin=0.1 -Tsvg -o docs/rules.svg
