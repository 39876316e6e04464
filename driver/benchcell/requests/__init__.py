"""What each command is asked to do, as a value that can be saved, changed and printed.

`--help` imports this package, so it must not import yaml, jsonschema or the measuring code.
"""
