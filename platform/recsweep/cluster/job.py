"""A sweep on the head: a directory, and a driver that outlives the connection that started it."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from recsweep.cluster.attached import AttachedCluster
from recsweep.cluster.paths import JOBS
from recsweep.cluster.request import Request, load_plan
from recsweep.cluster.shipping import write_files
from recsweep.core.errors import InputError
from recsweep.files import make_private_directory, write_atomically
from recsweep.sweep.search.schedule import Progress, Schedule
from recsweep.sweep.storage.database import Database
from recsweep.sweep.storage.directory import CACHE, DATABASE, LOG

POLL_INTERVAL = 0.5
MAX_LOG_BYTES = 2**24
RESUME_HINT = "Finished trials are kept, and the same command resumes it."
CANCELLED = {"error": f"The sweep was cancelled. {RESUME_HINT}", "notes": []}
DRIVER_CRASHED = {
    "error": f"The sweep's driver on the head died; ray.log may say why. {RESUME_HINT}",
    "notes": [],
}


class HeadJob:
    def __init__(self, name: str) -> None:
        self.directory = JOBS.expanduser() / name

    @property
    def running(self) -> bool:
        """The driver holds the lock for its whole lifetime."""
        try:
            with (self.directory / "lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError) as error:
            return isinstance(error, BlockingIOError)
        return False

    def ensure_started(self, request: Request) -> None:
        """Start a driver, unless one is doing or has done what the request asks."""
        same = (self._read("driver") or {}).get("signature") == request.signature
        if same and (self.running or not (self._read("ending") or DRIVER_CRASHED)["error"]):
            return
        self._stop()
        make_private_directory(self.directory)
        for name in ("ending", "progress"):
            (self.directory / name).unlink(missing_ok=True)
        (self.directory / DATABASE).touch()
        with closing(Database(self.directory / DATABASE)) as database:
            database.create()
            database.merge(request.rows)
        make_private_directory(self.directory / "code")
        write_files(request.files, self.directory / "code")
        (self.directory / "plan").write_bytes(request.plan)
        with (self.directory / "lock").open("wb") as lock, (self.directory / LOG).open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            driver = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "recsweep.cluster.agent",
                    "drive",
                    self.directory.name,
                ],
                cwd=self.directory / "code",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            self._write("driver", {"pid": driver.pid, "signature": request.signature})

    def run_driver(self) -> None:
        def show(progress: Progress) -> None:
            self._write("progress", progress)

        try:
            pickled = (self.directory / "plan").read_bytes()
            (self.directory / "plan").unlink()
            plan = load_plan(pickled)
            with closing(Database(self.directory / DATABASE)) as database:
                AttachedCluster("auto").run(plan, Schedule(plan, database), self.directory, show)
            self._write("ending", {"error": "", "notes": plan.get_notes()})
        except InputError as error:
            self._write("ending", {"error": str(error), "notes": []})
        finally:
            shutil.rmtree(self.directory / CACHE, ignore_errors=True)

    def cancel(self) -> None:
        if self.running:
            self._write("ending", CANCELLED)
            self._stop()

    def stream_updates(self) -> Iterator[dict[str, Any]]:
        """Yield new rows and progress until the driver exits, and then its result."""
        result, log = CANCELLED, b""  # the result if the directory is removed concurrently
        with (
            suppress(FileNotFoundError),
            (self.directory / LOG).open("rb") as output,
            closing(Database(self.directory / DATABASE)) as database,
        ):
            rows, running = None, True
            while running:
                running = self.running  # before the rows are read, so that none is missed
                rows = database.export_rows(after=rows)
                yield {"rows": rows, "progress": self._read("progress")}
                time.sleep(POLL_INTERVAL * running)
            result = self._read("ending") or (
                DRIVER_CRASHED if self.directory.exists() else CANCELLED
            )
            output.seek(max(0, os.fstat(output.fileno()).st_size - MAX_LOG_BYTES))
            log = output.read()
        yield {"ending": result, "log": log.decode(errors="replace")}

    def remove(self) -> None:
        if not self.running:
            shutil.rmtree(self.directory, ignore_errors=True)

    def _stop(self) -> None:
        """Ray ends a dead driver's actors and frees their resources, and no other driver's."""
        while self.running:
            with suppress(ProcessLookupError):
                os.kill(self._read("driver")["pid"], signal.SIGKILL)
            time.sleep(0.05)

    def _read(self, name: str) -> Any:
        with suppress(FileNotFoundError):
            return json.loads((self.directory / name).read_bytes())
        return None

    def _write(self, name: str, value: Any) -> None:
        write_atomically(self.directory / name, json.dumps(value))
