"""Turns a built model into the call that is timed, and keeps its inputs unchanged."""
