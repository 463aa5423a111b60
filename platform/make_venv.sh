#!/usr/bin/env bash
# Installs packages at the locked versions in VENV, which is rebuilt unless it has the required
# Python. uv finds that interpreter, or downloads it.
# Usage: platform/make_venv.sh VENV [ARGUMENT OF `uv pip install`]...
set -euo pipefail
venv=$1
shift
checkout=$(cd "$(dirname "$0")/.." && pwd)
uv=(bash "$checkout/platform/uv.sh")
version=$(sed -n 's/^requires-python = ">=\([0-9.]*\),.*/\1/p' "$checkout/pyproject.toml")

if [[ $("$venv/bin/python" --version 2>/dev/null) != "Python $version."* ]]; then
  "${uv[@]}" venv --quiet --clear --seed --no-project --python "$version" "$venv"
fi
# Without bytecode, each process of the first sweep would compile torch and Ray again.
UV_COMPILE_BYTECODE=${UV_COMPILE_BYTECODE:-1} "${uv[@]}" pip install --quiet --python "$venv" \
  --constraint "$checkout/constraints.txt" --reinstall-package recsweep "$@"
