#!/usr/bin/env bash
# Run by `ray up` on each node: installs the checkout that it has copied there.
set -euo pipefail
cd ~/.recsweep
chmod 700 .
exec 9>install.lock && flock 9  # nodes may share a home directory

bash checkout/platform/make_venv.sh venv --editable ./checkout "$@"

mkdir -p bin
ln -sf ../venv/bin/recsweep bin/recsweep
printf '#!/bin/sh\nexec ~/.recsweep/venv/bin/python -m recsweep.cluster.ray_command "$@"\n' >bin/ray
chmod +x bin/ray

# `ray down` runs a bare `ray stop`. Last on PATH, these shadow none of the user's commands.
line='PATH="$PATH:$HOME/.recsweep/bin"'
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
