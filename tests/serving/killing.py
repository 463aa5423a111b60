"""Run as a script: kill one operation at each of its steps on disk, and keep what is left.

`python killing.py OPERATION START WORK` leaves WORK/0, WORK/1, ...; the last one ran to its end.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from checkerboard import make_checkerboard

import recsweep
from recsweep.serving import saved

DATA = make_checkerboard()
STEPS = {"os.rename", "os.remove", "os.mkdir"}


def fit(directory):
    recsweep.fit("popularity", DATA, out=directory, threads=1, reset_options=True)


def append(directory):
    march = DATA.to_frame().head(10).assign(user="reader-999")
    recsweep.fit(data=march, out=directory, append=True, threads=1)


def feedback(directory):
    recsweep.load_model(directory).feedback("newcomer", ["001", "005"])


def folding_feedback(directory):
    saved.MAX_PENDING_FEEDBACK = 1
    feedback(directory)


def erase(directory):
    recsweep.load_model(directory).erase("reader-001")


def kill_at_step(step, place):
    steps = itertools.count()

    def handle_event(event, arguments):
        if event in STEPS and str(arguments[0]).startswith(str(place)) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(handle_event)


def main(operation, start, work):
    fit(work / "warm-up")
    recsweep.load_model(start / "model" if any(start.iterdir()) else work / "warm-up")
    shutil.rmtree(work / "warm-up")
    for step in itertools.count():
        place = shutil.copytree(start, work / str(step))
        if (child := os.fork()) == 0:
            kill_at_step(step, place)
            operation(place / "model")
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(globals()[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3]))
