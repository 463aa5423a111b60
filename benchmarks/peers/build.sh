#!/bin/sh
# Builds the peers' own environment in .venv-peers. Needs a C compiler (PyFIM).
set -eu
cd "$(dirname "$0")/../.."
# RecBole needs NumPy 1, which has no build for the project's Python.
platform/uv.sh venv --quiet --clear --no-project --python 3.11 .venv-peers
install="platform/uv.sh pip install --quiet --python .venv-peers"
$install --requirement benchmarks/peers/requirements.txt
# Without their dependencies: RecBole pins an old Ray, which only its own tuner uses, and the
# other two ask for a newer NumPy or SciPy than RecBole can run on.
$install --no-deps recbole==1.2.1 rectools==0.19.0 cornac==3.0.1
touch .venv-peers/installed
