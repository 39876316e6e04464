"""The child side of benchcell. Every name here is private.

It needs only torch, runs on Python 3.9+ and torch 2.0+, and never imports the driver.
`protocol` and `catalogue` need only the standard library, because the driver imports them.
"""
