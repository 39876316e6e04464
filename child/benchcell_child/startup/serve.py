"""A child's life: take one job, in private folders, and answer the driver until it is ended."""

from __future__ import annotations

import os
import tempfile

from ..contract import system
from ..contract.channel import Channel, Message
from ..roles.code_dump import serve_dump
from ..roles.profile import serve_profile
from ..roles.reference import serve_reference
from ..roles.timed import serve_member
from ..user_code import relocation


def serve(channel: Channel, job: Message) -> None:
    system.bind_to_keeper()
    system.adopt_orphans()  # so that a grandchild that escapes still counts as this child's
    os.environ.update(job["env"])
    relocation.enter(job["tree"], job["pythonpath"])
    tempfile.tempdir = None  # forget the template's
    system.reset_peak_memory()
    idle, owner = system.peak_memory(), os.getpid()

    def say(message: Message) -> None:
        if os.getpid() != owner:  # the model forked, and its copy has run on into our code
            os._exit(0)
        channel.send({"memory": system.peak_memory() - idle, **message})

    roles = {
        "member": serve_member,
        "reference": serve_reference,
        "code": serve_dump,
        "profiles": serve_profile,
    }
    roles[job["type"]](job, say, channel.receive)
