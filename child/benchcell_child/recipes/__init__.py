"""One recipe for each fuser: the code that is timed, and that `fastest` copies into its file.

A recipe is a module with a function `apply(model, samples, options)`. The file gets each top-level
definition that `apply` needs, from any module of the child. So those may need only the standard
library, torch and the recipe's own runtime, and their names must be unique. None may be a
dataclass, which would stop the file from being loaded by its path.
"""
