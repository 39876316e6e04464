"""What each command does, as a library that the command line and the Python API both call.

A command takes a frozen request and a `Session`, and returns a frozen result. It never prints
and never exits: it reports progress to the session's listener, and raises if it cannot finish.
"""
