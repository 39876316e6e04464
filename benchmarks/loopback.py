"""Runs a real Dask cluster on 127.0.0.1, in its own network namespace where that is possible.

The tests use it too.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

# Dask serves HTTP on every interface even with no dashboard, unless it is given an address.
_PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# This program brings the namespace's loopback interface up, and keeps the namespace alive.
_HOLD = """
import fcntl, socket, struct, sys
SIOCSIFFLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP))
print(flush=True)
sys.stdin.read()
"""


def _wait(ready: Callable[[], object], log: Path) -> None:
    deadline = time.monotonic() + 60
    while not ready():
        if time.monotonic() > deadline:
            raise RuntimeError(f"Dask did not start:\n{log.read_text()}")
        time.sleep(0.05)


class Loopback(contextlib.ExitStack):
    """A scheduler, and any workers that are added. Leaving the `with` block kills them all."""

    def __init__(self, folder: Path, env: Mapping[str, str], *flags: str) -> None:
        super().__init__()
        self._folder, self._env, self._flags = folder, env, flags
        self._started = 0
        self.inside: list[str] = []  # the prefix for a command that must reach the cluster
        try:
            self._isolate()
            file = folder / "scheduler.json"
            self.scheduler, log = self._start(
                "scheduler", "--port", "0", "--scheduler-file", str(file)
            )
            _wait(lambda: file.exists() and file.read_text().endswith("}"), log)
            self.address: str = json.loads(file.read_text())["address"]
        except BaseException:
            self.close()
            raise

    def _isolate(self) -> None:
        """Creates the network namespace, if the system allows it, and sets `inside`."""
        as_root = os.geteuid() == 0
        unshare = ["unshare", "--net"]
        if not as_root:
            unshare.append("--map-root-user")
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        with contextlib.suppress(FileNotFoundError):
            command = [*unshare, sys.executable, "-c", _HOLD]
            holder = self.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet)
            )
            if holder.stdout and holder.stdout.readline():
                self.inside = ["nsenter", "--target", str(holder.pid), "--net"]
                if not as_root:
                    self.inside += ["--user", "--preserve-credentials"]

    def _start(self, *words: str, **env: str) -> tuple[subprocess.Popen[bytes], Path]:
        self._started += 1
        log = self._folder / f"dask-{self._started}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [*self.inside, sys.executable, "-m", "dask", *words, *_PRIVATE, *self._flags],
                cwd=self._folder,
                env={**self._env, "DASK_TEMPORARY_DIRECTORY": str(self._folder), **env},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.callback(self.end, process)
        return process, log

    def worker(self, *flags: str, **env: str) -> subprocess.Popen[bytes]:
        """Starts a worker, and waits until the scheduler has registered it."""
        process, log = self._start("worker", self.address, *flags, **env)
        _wait(lambda: "Registered to" in log.read_text(), log)
        return process

    @staticmethod
    def end(process: subprocess.Popen[bytes]) -> None:
        """Kills a Dask process and its process group, which does not include benchcell's keeper."""
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
