"""Entry point of `python -m platform.tune`."""

import sys

from recsweep.cli.app import main

if __name__ == "__main__":
    # A spawned child would otherwise import `platform.tune`, which only this process can find.
    __spec__ = None  # type: ignore[assignment]
    main(["tune", *sys.argv[1:]])
