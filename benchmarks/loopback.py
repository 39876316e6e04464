"""A real Dask cluster on 127.0.0.1, in a network namespace of its own where one can be made.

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
    def __init__(self, folder: Path, env: Mapping[str, str], *flags: str) -> None:
        super().__init__()
        self._folder, self._env, self._flags = folder, env, flags
        self._started = 0
        self.inside: list[str] = []  # put before a command that must reach the cluster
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
        as_root = os.geteuid() == 0
        unshare = ["unshare", "--net", *["--map-root-user"] * (not as_root)]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        with contextlib.suppress(FileNotFoundError):
            command = [*unshare, sys.executable, "-c", _HOLD]
            holder = self.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet)
            )
            if holder.stdout and holder.stdout.readline():
                self.inside = ["nsenter", "--target", str(holder.pid), "--net"]
                self.inside += ["--user", "--preserve-credentials"] * (not as_root)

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
        process, log = self._start("worker", self.address, *flags, **env)
        _wait(lambda: "Registered to" in log.read_text(), log)
        return process

    @staticmethod
    def end(process: subprocess.Popen[bytes]) -> None:
        """A nanny's worker is in its process group. benchcell's keeper is not."""
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
