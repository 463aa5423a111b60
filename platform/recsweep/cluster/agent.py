"""What `Head` runs on the head: one action, with a response in JSON lines."""

import json
import pickle
import sys
from typing import Any

from recsweep.cluster.attached import AttachedCluster
from recsweep.cluster.job import HeadJob
from recsweep.cluster.request import PREFIX
from recsweep.core.errors import InputError


def main(action: str, name: str = "") -> None:
    if action == "look":
        try:
            _send_message({"survey": AttachedCluster("auto").query_resources()})
        except InputError as error:
            sys.exit(f"Ray is not running on its head ({error.__cause__ or error}).")
        return
    job = HeadJob(name)
    if action == "run":
        job.ensure_started(pickle.load(sys.stdin.buffer))
    else:
        {"drive": job.run_driver, "cancel": job.cancel, "remove": job.remove}[action]()
    if action in ("run", "cancel"):
        for message in job.stream_updates():
            _send_message(message)


def _send_message(message: dict[str, Any]) -> None:
    print(f"\n{PREFIX}{json.dumps(message)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
