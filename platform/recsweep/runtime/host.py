"""A script that starts a Ray of one node, prints its address, and waits to be killed.

Ray's processes inherit the environment, home and process group of whoever starts them. Starting
them here leaves those of the user's program alone.
"""

import logging
import os
import signal
import sys


def main(cpus: int, gpus: int) -> None:
    import ray

    with os.fdopen(os.dup(1), "w") as pipe:
        os.dup2(2, 1)  # so that the address is all that the caller reads
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=gpus,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.WARNING,
        )
        pipe.write(ray.get_runtime_context().gcs_address)
    signal.pause()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
