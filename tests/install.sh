#!/usr/bin/env bash
# Installs the package from a wheel and from a git URL, and runs a short sweep with each, outside
# the checkout. The git URL gives the last commit. PYTHON's dependencies are reused.
# Usage: tests/install.sh PYTHON
set -euo pipefail
python=$("$1" -c 'import sys; print(sys.executable)')
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

dependencies=$("$python" -c 'import pathlib, yaml; print(pathlib.Path(yaml.__file__).parents[1])')
"$python" -m pip wheel --quiet --no-deps --wheel-dir wheels "$root"

check() {
  local name=$1 source=$2 site
  "$python" -m venv --without-pip "$name"
  "$python" -m pip --python "$name/bin/python" install --quiet --no-deps "$source"
  site=$("$name/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "$dependencies" >"$site/dependencies.pth"
  "$name/bin/python" -c 'import recsweep; print(recsweep.__file__)' | grep -qF "$site/recsweep/"

  "$name/bin/python" -m platform.tune --local --cpus 1 --seeds 1 --out "$name-sweep" \
    --set models=popularity,gridworld --set trials=1
  "$name/bin/recsweep" fit popularity --data demo --out "$name-model"
  test -s "$name-sweep/report.html"
  echo "The install from the $name works."
}

check wheel wheels/recsweep-*.whl
check repository "git+file://$root"
