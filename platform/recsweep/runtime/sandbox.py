"""A temporary directory and a process group that end with this process, after kill -9 too."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

# A socket's path has at most 103 characters, of which Ray's part and ours take 86.
MAX_TEMP_PATH_LENGTH = 17
# The script's stdin closes when this process exits in any way. `close` first sends it a line.
CLEANUP_SCRIPT = 'read -r closed || { kill -s KILL -- "-$1"; sleep 1; }; rm -rf -- "$0"'
NO_OUTPUT: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Sandbox:
    def __init__(self) -> None:
        short = len(tempfile.gettempdir()) <= MAX_TEMP_PATH_LENGTH
        self.directory = Path(tempfile.mkdtemp(prefix="recsweep-", dir=None if short else "/tmp"))
        self._leader = subprocess.Popen(
            ["cat"], stdin=subprocess.PIPE, process_group=0, **NO_OUTPUT
        )
        self._children: list[subprocess.Popen[bytes]] = []
        self._cleanup = subprocess.Popen(
            ["sh", "-c", CLEANUP_SCRIPT, self.directory, str(self._leader.pid)],
            stdin=subprocess.PIPE,
            start_new_session=True,
            **NO_OUTPUT,
        )

    def start(self, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        """`Popen`, for a process that ends with the sandbox, as do all that it starts."""
        options |= {"stdin": subprocess.DEVNULL, "process_group": self._leader.pid}
        self._children.append(subprocess.Popen(command, **options))
        return self._children[-1]

    def close(self) -> None:
        os.killpg(self._leader.pid, signal.SIGKILL)
        for child in self._children:
            child.wait()
        deadline = time.monotonic() + 5
        while self._has_live_process() and time.monotonic() < deadline:
            time.sleep(0.02)
        self._leader.communicate()
        self._cleanup.communicate(b"closed\n")

    def _has_live_process(self) -> bool:
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                in_group = os.getpgid(pid) == self._leader.pid
                if in_group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    return True
        return False
