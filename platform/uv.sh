#!/usr/bin/env bash
# Runs uv: the one on the PATH, or else a copy that the first call installs in the checkout.
set -euo pipefail
if type -P uv >/dev/null; then exec uv "$@"; fi

checkout=$(cd "$(dirname "$0")/.." && pwd)
if [ ! -x "$checkout/.venv-uv/bin/uv" ]; then
  # In the checkout, a version manager would refuse to run any Python but that of .python-version.
  (cd / && python3 -m venv --clear "$checkout/.venv-uv")
  "$checkout/.venv-uv/bin/python" -m pip install --quiet 'uv>=0.14'
fi
exec "$checkout/.venv-uv/bin/uv" "$@"
