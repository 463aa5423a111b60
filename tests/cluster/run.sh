#!/usr/bin/env bash
# The cluster test: a laptop, a head and a worker, in namespaces with no route out. Needs root.
# Usage: tests/cluster/run.sh PYTHON [PYTEST OPTION]...
set -euo pipefail
python=$1
shift
[ "$(id -u)" = 0 ] || { echo "The cluster test makes namespaces, and so needs root." >&2; exit 2; }

if ! { command -v ssh && command -v rsync && command -v ip && [ -x /usr/sbin/sshd ]; } >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends \
    openssh-client openssh-server rsync iproute2
fi

site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
root=$(cd "$(dirname "$0")/../.." && pwd)
# The hosts reach no index. They get uv from this wheel, and all else from uv's cache.
"$python" -m pip download --quiet --dest "$site/wheels" uv
UV_CACHE_DIR=$("$root/platform/uv.sh" cache dir)
export UV_CACHE_DIR
UV_COMPILE_BYTECODE=0 UV_LINK_MODE=symlink "$root/platform/make_venv.sh" "$site/venv" --editable "$root"
# What ray[default] adds goes in a directory of its own, so that the other tests run without it.
"$python" -c '
from importlib.metadata import requires
print(*(line.split(";")[0] for line in requires("ray") if "\"default\"" in line), sep="\n")
' >"$site/dashboard.txt"
"$root/platform/uv.sh" pip install --quiet --python "$python" --target "$site/dashboard" \
  --constraint "$root/constraints.txt" --requirement "$site/dashboard.txt"

RECSWEEP_TEST_SITE=$site unshare --net --pid --fork --kill-child --mount-proc \
  "$python" -m pytest "$(dirname "$0")"/test_{aws,submitted,three_hosts}.py -x -v -p no:cacheprovider "$@"
