VENV ?= .venv
BIN := $(VENV)/bin
# An environment of another Python version has no such directory.
INSTALLED := $(VENV)/lib/python$(shell cat .python-version)/installed

# Tests start many processes, each of which would otherwise compile the package's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-quick test-slow test-install test-cluster bench setup lock

run: setup
	$(BIN)/python -m platform.tune

test: setup
	$(MAKE) --no-print-directory -j 2 lint test-quick

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-quick: setup
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not slow'

# Tests that kill processes, run whole sweeps as commands, or read the public data sets.
test-slow: setup
	$(BIN)/pytest -q -n 2 -m slow

test-install: setup
	tests/install.sh $(BIN)/python

test-cluster: setup
	tests/cluster/run.sh $(BIN)/python

# For example: make bench ARGS='reading models --data DIR'. See docs/benchmarks.md.
bench: setup .venv-peers/installed
	$(BIN)/python benchmarks/run.py $(ARGS)

.venv-peers/installed: benchmarks/peers/requirements.txt benchmarks/peers/build.sh
	benchmarks/peers/build.sh

setup: $(INSTALLED)

# The interpreter is a prerequisite so that a dangling link to it rebuilds the environment.
$(INSTALLED): $(BIN)/python pyproject.toml constraints.txt platform/tune.py platform/zz_recsweep.pth
	platform/make_venv.sh $(VENV) --editable '.[dev]'
	touch $@

$(BIN)/python:

# Locks the latest releases that resolve, for every platform and extra.
lock:
	platform/uv.sh pip compile --quiet --upgrade --universal --all-extras --no-annotate --no-header \
	  pyproject.toml --output-file constraints.txt
