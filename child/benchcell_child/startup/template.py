"""Forks children from a process that has imported torch and run no model."""

from __future__ import annotations

import gc
import json
import os
import socket

from ..contract.channel import CHANNEL_FD, Channel
from ..contract.messages import Forked


def fork_children(channel: Channel) -> Channel:
    """Forks a child for each pipe and log that came with the request.

    It returns in the template, with the same channel, and in each child, with the child's own.
    The children are forked by a go-between that exits at once, which hands them to the keeper.
    """
    fds = channel.take_fds()
    gc.freeze()  # a child's collections would otherwise copy every page of the template
    pids_out, pids_in = os.pipe()
    go_between = os.fork()
    if go_between == 0:
        os.close(pids_out)
        pids = []
        for pipe, log in zip(fds[::2], fds[1::2]):
            pid = os.fork()
            if pid == 0:
                return _become_child(channel, pipe, log, [*fds, pids_in])
            os.setpgid(pid, pid)
            pids.append(pid)
        os.write(pids_in, json.dumps(pids).encode())
        os._exit(0)
    for fd in (*fds, pids_in):
        os.close(fd)
    os.waitpid(go_between, 0)
    with os.fdopen(pids_out, "rb", buffering=0) as reply:
        channel.send(Forked(tuple(json.loads(reply.read(4096)))))
    return channel


def _become_child(template: Channel, pipe: int, log: int, inherited: list[int]) -> Channel:
    template.socket.detach()
    for source, target in ((log, 1), (log, 2), (pipe, CHANNEL_FD)):
        os.dup2(source, target)
    for fd in inherited:
        os.close(fd)
    return Channel(socket.socket(fileno=CHANNEL_FD))
