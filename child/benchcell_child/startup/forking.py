"""Forks children that have a pipe and a log of their own, and the keeper as their parent."""

from __future__ import annotations

import gc
import json
import os

from ..contract.channel import CHANNEL_FD, Channel
from ..contract.messages import Forked


def fork_children(channel: Channel) -> None:
    """Forks one child for each pair of descriptors (pipe and log) that came with the request.

    Like fork, this returns more than once. In each child, `channel` is then the child's own pipe.

    An intermediate process forks the children and exits at once. That orphans them, so the kernel
    makes the keeper their parent.
    """
    fds = channel.take_fds()
    gc.freeze()  # otherwise a child's garbage collector would copy every page of its parent
    pids_reader, pids_writer = os.pipe()
    intermediate = os.fork()
    if intermediate == 0:
        os.close(pids_reader)
        pids = []
        for pipe, log in zip(fds[::2], fds[1::2]):
            pid = os.fork()
            if pid == 0:
                _become_child(channel, pipe, log, [*fds, pids_writer])
                return
            os.setpgid(pid, pid)
            pids.append(pid)
        os.write(pids_writer, json.dumps(pids).encode())
        os._exit(0)
    for fd in (*fds, pids_writer):
        os.close(fd)
    os.waitpid(intermediate, 0)
    with os.fdopen(pids_reader, "rb", buffering=0) as reply:
        channel.send(Forked(tuple(json.loads(reply.read(4096)))))


def _become_child(channel: Channel, pipe: int, log: int, inherited: list[int]) -> None:
    """Replaces the parent's pipe, stdout and stderr with the new child's own."""
    for source, target in ((log, 1), (log, 2), (pipe, CHANNEL_FD)):
        os.dup2(source, target)
    for fd in inherited:
        os.close(fd)
    channel.socket.set_inheritable(False)
    channel.owner_pid = os.getpid()
