#!/usr/bin/env bash
# Takes docs/report.png, the first screen of the page that `make demo` writes. It needs Chromium.
set -euo pipefail
cd "$(dirname "$0")/.."
page=$(realpath -e "${1:-results/demo/report.html}")
# Chromium's sandbox does not start for root, as in a container.
chromium --headless --no-sandbox --hide-scrollbars --window-size=1280,720 \
  --virtual-time-budget=2000 --screenshot=docs/report.png "file://$page"
