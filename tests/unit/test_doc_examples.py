"""The commands and manifests in the documentation and in --help are valid."""

import re
import shlex

import pytest
from documentation import code_blocks

MANIFESTS = [block for block in code_blocks("yaml") if "benchmarks:\n  -" in block]


def commands_in(text):
    lines = [line.strip() for line in text.replace("\\\n", "").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("benchcell ")]


def test_every_command_in_the_docs_is_valid(project):
    commands = commands_in("".join(code_blocks("sh")))
    assert len(commands) > 10
    for words in commands:
        project.assert_arguments_parse(*words)


def test_every_commands_help_has_an_example_and_the_examples_are_valid(project):
    overview = project.call("--help").stdout.partition("commands:\n")[2].partition("\n\n")[0]
    names = re.findall(r"^  (\S+)", overview, re.MULTILINE)
    assert "run" in names
    for name in names:
        examples = project.call(name, "--help").stdout.partition("examples:")[2]
        assert f"benchcell {name}" in examples
        for words in commands_in(examples):
            project.assert_arguments_parse(*words)


def test_the_docs_hold_manifests():
    assert MANIFESTS


@pytest.mark.parametrize("manifest", MANIFESTS, ids=range(len(MANIFESTS)))
def test_every_manifest_is_valid(project, manifest):
    project.write_interpreter("torch-2.0/bin/python")
    project.write("bench.yaml", manifest)
    result = project.call("list", "bench.yaml")
    assert (result.code, "benchcell:" in result.stderr) == (0, False), result.stderr
