"""Lets a test model act only while it is being timed."""

import traceback

from benchcell_child.timing.timer import Timer

# If this method is renamed, every model that depends on it fails at import, and says why.
_TURN = Timer.turn.__code__


def in_a_timed_turn():
    return any(frame.f_code is _TURN for frame, _ in traceback.walk_stack(None))
