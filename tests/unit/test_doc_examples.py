"""The documentation is current and complete, and its links, commands and manifests are valid."""

import dataclasses
import itertools
import re
import runpy
import shlex
import shutil

import pytest
import yaml
from documentation import DOCS, EXAMPLES, MANUAL, README, code_blocks, typed_commands
from markdown_it import MarkdownIt
from project import ROOT

import benchcell
from benchcell.results.records import WarningCode
from benchcell_child.contract.catalogue import FUSERS

PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]
MANIFESTS = [block for block in code_blocks("yaml") if "benchmarks:\n  -" in block]
WORKFLOWS = sorted((EXAMPLES / "workflows").glob("*.yml"))


def commands_in(text):
    lines = [line.strip().partition(" ||")[0] for line in text.replace("\\\n", "").splitlines()]
    lines = [re.sub(r"\$\{\{.*?\}\}|\$\(.*?\)", "1", line) for line in lines]
    words = [shlex.split(line, comments=True) for line in lines if line.startswith("benchcell ")]
    return [one[1:] for one in words]


def links_in(page):
    tokens = [one for block in MarkdownIt().parse(page.read_text()) for one in block.children or ()]
    return [link for token in tokens if (link := token.attrGet("href") or token.attrGet("src"))]


def anchors_in(page):
    """Returns the anchors that GitHub gives to a page's headings."""
    tokens = MarkdownIt().parse(page.read_text())
    titles = [
        text.content for tag, text in itertools.pairwise(tokens) if tag.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    for link in links_in(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_in(target), link


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in MANUAL} <= set(links_in(README))


def test_every_page_that_the_source_names_exists():
    source = "".join(
        f.read_text() for top in ("driver", "child") for f in ROOT.glob(f"{top}/**/*.py")
    )
    assert set(re.findall(r"docs/([\w-]+\.md)", source)) <= {page.name for page in MANUAL}


def test_the_generated_tables_are_current():
    updated = runpy.run_path(str(DOCS / "generate.py"))["updated"]
    assert "`--resume`" in updated("<!-- make docs: options -->\n<!-- end -->")
    for page in MANUAL:
        assert page.read_text() == updated(page.read_text()), "run `make docs`"


def test_the_reference_names_every_field_warning_and_fuser():
    kinds = (benchcell.Record, benchcell.Comparison, benchcell.Fastest, benchcell.Bisect)
    fields = {field.name for kind in kinds for field in dataclasses.fields(kind)}
    pages = "".join((DOCS / f"{name}.md").read_text() for name in ("results", "manifest", "python"))
    names = {*fields, *(code.value for code in WarningCode), *FUSERS}
    assert names - set(re.findall(r"`([\w-]+)`", pages)) == set()


def test_every_python_block_is_taken_from_an_example():
    sources = [path.read_text() for path in EXAMPLES.glob("*.py")]
    for block in code_blocks("python"):
        assert any(block in source for source in sources), block


@pytest.mark.parametrize(
    ("page", "example"),
    [
        ("tutorial.md", "bench.yaml"),
        ("fastest.md", "precisions.yaml"),
        ("ci.md", "workflows/pull-request.yml"),
    ],
)
def test_a_page_shows_the_example_file_as_it_is(page, example):
    assert (EXAMPLES / example).read_text() in code_blocks("yaml", [DOCS / page])


def test_every_command_in_the_docs_is_valid(project):
    commands = commands_in("".join(code_blocks("sh")))
    typed = typed_commands(README, *MANUAL)
    commands += [words for program, *words in typed if program == "benchcell"]
    assert len(commands) > 10
    for words in commands:
        project.assert_arguments_parse(*words)


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.name)
def test_every_command_in_a_workflow_is_valid(project, workflow):
    jobs = yaml.safe_load(workflow.read_text())["jobs"].values()
    script = "\n".join(step.get("run", "") for job in jobs for step in job["steps"])
    commands = commands_in(re.sub(" > .*", "", script))
    assert commands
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
    shutil.copy(EXAMPLES / "models.py", project.path)
    project.write("bench.yaml", manifest)
    result = project.call("list", "bench.yaml")
    assert (result.code, "benchcell:" in result.stderr) == (0, False), result.stderr
