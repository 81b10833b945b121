#!/usr/bin/env bash
# Installs fewsound in .venv and runs its demo.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/python -m pip install --quiet --editable .
.venv/bin/fewsound demo
