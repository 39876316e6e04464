"""Times a call, on threads that are pinned to CPUs."""
