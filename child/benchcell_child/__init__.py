"""The code that runs in benchcell's child processes. Every name here is private.

It needs only torch, runs on Python 3.9+ and torch 2.0+, and never imports the driver. The driver
imports only `contract`, which needs only the standard library.
"""
