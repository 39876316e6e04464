"""Lets a test model act only while it is being timed."""

import traceback

from benchcell_child.timing.timer import Timer

# If this method is renamed, every model that depends on it fails at import, and says why.
_TURN = Timer.turn.__code__


def in_a_timed_turn():
    """Returns the turn's frame, which tells one turn from another, or else None."""
    return next((frame for frame, _ in traceback.walk_stack(None) if frame.f_code is _TURN), None)
