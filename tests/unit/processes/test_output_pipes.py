"""A process that prints is not held up while the driver waits for another."""

import itertools
import os
import socket
import threading
from types import SimpleNamespace

from benchcell.processes.process import Process
from benchcell_child.contract.channel import Channel
from benchcell_child.contract.messages import Fork, Forked


def test_waiting_for_one_process_reads_the_output_of_the_others():
    near, far = socket.socketpair()
    keeper = SimpleNamespace(
        tokens=itertools.count(), exit_codes={}, channel=Channel(near), listen=None, tell=print
    )
    working = set()
    chatty, awaited = (Process(keeper, print, working) for _ in range(2))

    def print_and_then_let_the_other_reply():
        with open(os.dup(chatty.child_fds[1]), "wb") as output:
            output.write(b"far more than a pipe holds\n" * 40_000)
        with socket.socket(fileno=os.dup(awaited.child_fds[0])) as end:
            Channel(end).send(Forked((7,)))

    chatty.tell(Fork())
    awaited.start_job(60)
    threading.Thread(target=print_and_then_let_the_other_reply, daemon=True).start()
    assert awaited.ask(Fork(), Forked).pids == (7,)
    assert working == {chatty}
    for one in (chatty, awaited, near, far):
        one.close()
    assert "far more than a pipe holds" in chatty.log.text() and not working
