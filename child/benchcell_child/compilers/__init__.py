"""The private torch names that benchcell uses, in one file for each compiler.

These files only report facts and change settings. The adapters in `fusers` decide what the facts
mean for a cell. No other part of the child may use a compiler's private names.
"""
