"""The keeper: a small process that is the parent of every template and child.

If the driver is killed, the keeper survives, kills them all and removes the scratch folder.

It stops and kills only its own children and their process groups, and only before it has reaped
them. A pid cannot be reused until it is reaped, so the keeper never harms an unrelated process.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchcell_child.contract import system
from benchcell_child.contract.channel import CHANNEL_FD, Channel
from benchcell_child.contract.codec import Message

from .keeper_messages import (
    Adopt,
    Adopted,
    DumpStack,
    End,
    Ended,
    Exited,
    Freeze,
    Spawn,
    Spawned,
    Thaw,
)
from .machine import process_tree
from .scratch import remove_tree

_STOP_WAIT_S = 1.0  # the longest wait for a process to stop
_KILL_WAIT_S = 10.0  # the longest wait for a killed process, which may be stuck in the kernel
_CLEAN_UP_WAIT_S = 6.0  # torch's helper starts to clean up 2 s after its last client has gone
# Parts of the command lines of torch's helper, and of those of multiprocessing and joblib.
_CLEANERS = (b"torch_shm_manager", b".resource_tracker import main")


class Keeper:
    """Carries out the driver's requests, and reports each process that exits."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pids: dict[int, int] = {}  # by the driver's token
        self._wakeup, wakeup_writer = socket.socketpair()
        wakeup_writer.setblocking(False)
        signal.set_wakeup_fd(wakeup_writer.detach(), warn_on_full_buffer=False)
        # The keeper stops only when the pipe closes. It ignores signals with empty handlers,
        # because its children would inherit SIG_IGN.
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        system.adopt_orphans()

    def serve(self) -> None:
        """Handles requests and exits until the driver's end of the pipe closes."""
        poll = select.poll()
        poll.register(self._channel.socket, select.POLLIN)
        poll.register(self._wakeup, select.POLLIN)
        while not self._channel.ended:
            ready = [fd for fd, _ in poll.poll()]
            if self._channel.socket.fileno() in ready:
                self._channel.read()
            while self._channel.inbox:
                self._handle(self._channel.inbox.popleft())
            if self._wakeup.fileno() in ready:
                with contextlib.suppress(BlockingIOError):  # `_freeze` may have emptied it
                    self._wakeup.recv(4096, socket.MSG_DONTWAIT)
                self._report_exits()

    def _handle(self, request: Message) -> None:
        match request:
            case Spawn():
                self._spawn(request)
            case Adopt():
                self._adopt(request)
            case Freeze(token):
                self._freeze(token)
            case Thaw(token):
                self._signal(token, signal.SIGCONT)
            case DumpStack(token):
                self._dump_stack(token)
            case End(tokens):
                self.end(tokens)
                self._channel.send(Ended())

    def _spawn(self, request: Spawn) -> None:
        pipe, log = self._channel.take_fds()
        pid = os.fork()
        if pid == 0:
            _execute(request, pipe, log)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        os.close(pipe)
        os.close(log)
        self._pids[request.token] = pid
        self._channel.send(Spawned(pid))

    def _adopt(self, request: Adopt) -> None:
        """Starts tracking forked children, but only those whose parent really is the keeper."""
        children = process_tree.children(os.getpid())
        adopted = {
            token: pid for token, pid in zip(request.tokens, request.pids) if pid in children
        }
        self._pids.update(adopted)
        self._report_exits()
        self._channel.send(Adopted(len(adopted)))

    def _freeze(self, token: int) -> None:
        """Stops a process, and waits until it has stopped.

        Until then its OpenMP workers keep spinning, and would slow down the next child's turn.
        """
        deadline = time.monotonic() + _STOP_WAIT_S
        self._signal(token, signal.SIGSTOP)
        poll = select.poll()
        poll.register(self._wakeup, select.POLLIN)
        while token in self._pids and not self._reap(token, os.WUNTRACED):
            if not poll.poll(max(0, deadline - time.monotonic()) * 1000):
                break
            self._wakeup.recv(4096)
        self._report_exits()

    def _dump_stack(self, token: int) -> None:
        self._signal(token, signal.SIGCONT)
        if token in self._pids:
            os.kill(self._pids[token], signal.SIGUSR2)

    def _signal(self, token: int, number: int) -> None:
        if token in self._pids:
            _signal_group(self._pids[token], number)

    def end(self, tokens: Sequence[int] | None = None) -> None:
        """Kills these processes (all of them by default), and every orphan that they leave.

        Only the helpers that free their shared memory and semaphores get time to finish.
        """
        wanted = list(self._pids) if tokens is None else tokens
        pids = [self._pids.pop(token) for token in wanted if token in self._pids]
        if sys.platform == "linux":
            _let_cleaners_answer(pids)
        for pid in pids:
            if sys.platform != "linux":
                _kill_descendants(pid)
            _kill(pid)
        started = time.monotonic()
        while (waited_s := time.monotonic() - started) < _KILL_WAIT_S:
            untracked = set(process_tree.children(os.getpid())) - set(self._pids.values())
            if not untracked:
                break
            for pid in untracked.difference(pids):
                if waited_s < _CLEAN_UP_WAIT_S and _removes_shared_memory(pid):
                    os.kill(pid, signal.SIGCONT)
                else:
                    _kill(pid)
            reaped = [pid for pid in untracked if os.waitpid(pid, os.WNOHANG)[0]]
            if not reaped:
                time.sleep(0.0005)

    def _report_exits(self) -> None:
        for token in list(self._pids):
            self._reap(token)

    def _reap(self, token: int, options: int = 0) -> bool:
        """Returns whether the process has changed state, and reports it if it has exited."""
        changed, status = os.waitpid(self._pids[token], os.WNOHANG | options)
        if changed and not os.WIFSTOPPED(status):
            del self._pids[token]
            code = os.waitstatus_to_exitcode(status)
            self._channel.send(Exited(token, code))
        return bool(changed)


def _signal_group(pid: int, number: int) -> None:
    for send in (os.killpg, os.kill):  # the process may have left its group
        with contextlib.suppress(OSError):
            send(pid, number)


def _kill(pid: int) -> None:
    """Kills a process. On Linux the rest of its group is stopped, until `end` adopts each one."""
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGSTOP if sys.platform == "linux" else signal.SIGKILL)
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGKILL)


def _removes_shared_memory(pid: int) -> bool:
    """Whether this helper cleans /dev/shm and exits, once the processes that used it have died."""
    try:
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False
    return any(mark in command for mark in _CLEANERS)


def _let_cleaners_answer(pids: Sequence[int]) -> None:
    """Stops these processes, and waits until their helpers have answered every request.

    torch's helper aborts, and cleans nothing up, if a client dies before it has its answer.
    """
    descendants = (other for pid in pids for other in process_tree.descendants(pid))
    cleaners = list(filter(_removes_shared_memory, descendants))
    for pid in pids if cleaners else ():
        _signal_group(pid, signal.SIGSTOP)
    deadline = time.monotonic() + _STOP_WAIT_S
    for cleaner in cleaners:
        with contextlib.suppress(OSError):
            os.kill(cleaner, signal.SIGCONT)
            while time.monotonic() < deadline and not _is_idle(cleaner):
                time.sleep(0.001)


def _is_idle(pid: int) -> bool:
    state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
    return state in (b"S", b"Z")


def _kill_descendants(pid: int) -> None:
    """Kills a process's descendants, on a platform where orphans do not pass to the keeper.

    psutil checks that a pid has not been reused before it kills.
    """
    import psutil

    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()


def _execute(request: Spawn, pipe: int, log: int) -> None:
    """Replaces a new fork of the keeper with the requested program. It never returns."""
    try:
        os.setpgid(0, 0)
        system.bind_to_keeper()
        system.fix_memory_layout()
        # Copy both to high numbers first, because they may already be among the targets.
        high = [fcntl.fcntl(fd, fcntl.F_DUPFD, CHANNEL_FD + 1) for fd in (pipe, log)]
        for source, target in ((high[1], 1), (high[1], 2), (high[0], CHANNEL_FD)):
            os.dup2(source, target)
        for fd in (*high, pipe, log):
            if fd > CHANNEL_FD:
                os.close(fd)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.chdir(request.cwd)
        os.execve(request.argv[0], request.argv, request.env)
    except BaseException as error:
        os.write(2, f"cannot start {request.argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def main(pipe: int, lock: int, scratch: Path) -> None:
    """Runs the keeper. It holds the scratch folder's `lock` until it has removed the folder."""
    os.set_inheritable(lock, False)
    keeper = Keeper(Channel(socket.socket(fileno=pipe)))
    try:
        with contextlib.suppress(ConnectionError):
            keeper.serve()
    finally:
        keeper.end()
        remove_tree(scratch)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
