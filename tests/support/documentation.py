"""Finds the examples in the documentation."""

import re

from project import ROOT

README = ROOT / "README.md"
# The architecture page shows fragments of benchcell's own source, which do not run by themselves.
MANUAL = sorted(page for page in (ROOT / "docs").glob("*.md") if page.name != "architecture.md")


def code_blocks(language, pages=(README, *MANUAL)):
    """Returns the fenced blocks in this language. It fails if there is none to test."""
    blocks = []
    for page in pages:
        blocks += re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks, f"the documentation has no {language} block"
    return blocks
