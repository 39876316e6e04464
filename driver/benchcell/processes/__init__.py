"""Starts, freezes, watches and ends processes. It knows nothing about torch.

There are three kinds. The keeper is the parent of all the others, and kills them when the driver
ends. A template has imported torch for one side, and forks children. A child runs one job for one
cell.
"""
