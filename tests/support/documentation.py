"""Finds the examples in the documentation."""

import re
import shlex

from project import ROOT

README = ROOT / "README.md"
DOCS = ROOT / "docs"
EXAMPLES = ROOT / "examples"
MANUAL = sorted(DOCS.glob("*.md"))


def code_blocks(language, pages=(README, *MANUAL)):
    """Returns the fenced blocks in this language. It fails if there is none to test."""
    blocks = []
    for page in pages:
        blocks += re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks, f"the documentation has no {language} block"
    return blocks


def typed_commands(*pages):
    """Returns the words of each command that follows a prompt."""
    lines = "".join(code_blocks("console", pages)).splitlines()
    return [shlex.split(line[2:]) for line in lines if line.startswith("$ ")]
