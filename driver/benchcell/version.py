"""The version of benchcell, and a digest of its code."""

import functools
from pathlib import Path

__version__ = "0.2.0"


@functools.cache
def code_digest() -> str:
    """Hashes the installed code, since every install from git has the last release's version."""
    import hashlib

    import benchcell_child

    digest = hashlib.sha256()
    for folder in (Path(__file__).parent, Path(benchcell_child.__path__[0])):
        for path in sorted(folder.rglob("*.py")):
            if path.parent.name != "shipped":  # an editable install has it elsewhere
                digest.update(path.read_bytes())
    return digest.hexdigest()[:8]
