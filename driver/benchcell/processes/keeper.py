"""The keeper: a small process that owns every template and child, and outlives a killed driver.

It signals only its own children and their process groups, and only before it has reaped them.
A pid cannot be reused until then, so it never signals a stranger.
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

from ..machine import process_tree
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
from .scratch import remove_tree

_FREEZING_S = 1.0
_PATIENCE_S = 10.0  # for a process that is stuck in the kernel


class Keeper:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._pids: dict[int, int] = {}  # by the driver's token
        self._wakeup, ring = socket.socketpair()
        ring.setblocking(False)
        signal.set_wakeup_fd(ring.detach(), warn_on_full_buffer=False)
        # Handlers, not SIG_IGN, which children would inherit. The pipe's end is the way to stop.
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        system.adopt_orphans()

    def serve(self) -> None:
        poll = select.poll()
        poll.register(self._channel.socket, select.POLLIN)
        poll.register(self._wakeup, select.POLLIN)
        while not self._channel.ended:
            ready = [fd for fd, _ in poll.poll()]
            if self._channel.socket.fileno() in ready:
                self._channel.read()
            while self._channel.inbox:
                self._obey(self._channel.inbox.popleft())
            if self._wakeup.fileno() in ready:
                with contextlib.suppress(BlockingIOError):  # a freeze has emptied it meanwhile
                    self._wakeup.recv(4096, socket.MSG_DONTWAIT)
                self._report_exits()

    def _obey(self, order: Message) -> None:
        match order:
            case Spawn():
                self._spawn(order)
            case Adopt():
                self._adopt(order)
            case Freeze(token):
                self._freeze(token)
            case Thaw(token):
                self._send(token, signal.SIGCONT)
            case DumpStack(token):
                self._dump_stack(token)
            case End(tokens):
                self.end(tokens)
                self._channel.send(Ended())

    def _spawn(self, order: Spawn) -> None:
        pipe, log = self._channel.take_fds()
        pid = os.fork()
        if pid == 0:
            _become(order, pipe, log)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        os.close(pipe)
        os.close(log)
        self._pids[order.token] = pid
        self._channel.send(Spawned(pid))

    def _adopt(self, order: Adopt) -> None:
        own = process_tree.children(os.getpid())
        adopted = {token: pid for token, pid in zip(order.tokens, order.pids) if pid in own}
        self._pids.update(adopted)
        self._report_exits()
        self._channel.send(Adopted(len(adopted)))

    def _freeze(self, token: int) -> None:
        """Waits for the stop: until then the child's OpenMP workers spin through the next turn."""
        deadline = time.monotonic() + _FREEZING_S
        self._send(token, signal.SIGSTOP)
        poll = select.poll()
        poll.register(self._wakeup, select.POLLIN)
        while token in self._pids and not self._reap(token, os.WUNTRACED):
            if not poll.poll(max(0, deadline - time.monotonic()) * 1000):
                break
            self._wakeup.recv(4096)
        self._report_exits()

    def _dump_stack(self, token: int) -> None:
        self._send(token, signal.SIGCONT)
        if token in self._pids:
            os.kill(self._pids[token], signal.SIGUSR2)

    def _send(self, token: int, number: int) -> None:
        if token in self._pids:
            _signal_group(self._pids[token], number)

    def end(self, tokens: Sequence[int] | None = None) -> None:
        """Kills these processes, or all, and every orphan that has come to the keeper."""
        wanted = list(self._pids) if tokens is None else tokens
        doomed = [self._pids.pop(token) for token in wanted if token in self._pids]
        for pid in doomed:
            if sys.platform != "linux":
                _kill_descendants(pid)
            _signal_group(pid, signal.SIGKILL)
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            strays = set(process_tree.children(os.getpid())) - set(self._pids.values())
            if not strays:
                break
            for pid in strays:
                _signal_group(pid, signal.SIGKILL)
            if not [pid for pid in strays if os.waitpid(pid, os.WNOHANG)[0]]:
                time.sleep(0.0005)

    def _report_exits(self) -> None:
        for token in list(self._pids):
            self._reap(token)

    def _reap(self, token: int, options: int = 0) -> bool:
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


def _kill_descendants(pid: int) -> None:
    """Without a subreaper, orphans go to init; psutil checks for a reused pid as it kills."""
    import psutil

    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()


def _become(order: Spawn, pipe: int, log: int) -> None:
    try:
        os.setpgid(0, 0)
        system.bind_to_keeper()
        system.fix_memory_layout()
        high = [fcntl.fcntl(fd, fcntl.F_DUPFD, 64) for fd in (pipe, log)]
        for source, target in ((high[1], 1), (high[1], 2), (high[0], CHANNEL_FD)):
            os.dup2(source, target)
        for fd in (*high, pipe, log):
            if fd > CHANNEL_FD:
                os.close(fd)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.chdir(order.cwd)
        os.execve(order.argv[0], order.argv, order.env)
    except BaseException as error:
        os.write(2, f"cannot start {order.argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def main(pipe: int, lock: int, scratch: Path) -> None:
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
