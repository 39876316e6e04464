"""Lock files and requirements files, in the forms in which people have them."""

from pathlib import Path

import pytest

from benchcell.errors import InputError
from benchcell.sides.locks.files import Reader
from benchcell.sides.locks.pins import Pins, joined
from benchcell.sides.revisions.paths import SideSpec

REQUIREMENTS = """\
# A comment, é
--extra-index-url https://example.invalid/simple
-r more/base.txt
Tiny_Lib[extra] == 1.0 \\
    --hash=sha256:aa \\
    --hash=sha256:bb
    # via something
old==1 ; python_version < "3.11"
old==2 ; python_version >= "3.11"  # newer
-e .
-e git+https://example.invalid/a.git@abc#egg=From_Git
named @ git+https://example.invalid/b.git@def
conda @ file:///a/build/folder/that/is/gone
loose>=1
"""
UV_LOCK = """\
version = 1
[[package]]
name = "mine"
version = "0.1"
source = { editable = "." }
[[package]]
name = "old"
version = "1"
source = { registry = "https://pypi.org/simple" }
resolution-markers = ["python_full_version < '3.11'"]
[[package]]
name = "old"
version = "2"
source = { registry = "https://pypi.org/simple" }
resolution-markers = ["python_full_version >= '3.12'", "python_full_version == '3.11.*'"]
[[package]]
name = "named"
version = "3"
source = { git = "https://example.invalid/b.git?rev=main#def" }
"""
POETRY_LOCK = """\
[[package]]
name = "Old"
version = "2"
markers = {main = 'python_version >= "3.11"'}
[[package]]
name = "old"
version = "1"
markers = 'python_version < "3.11"'
[[package]]
name = "named"
version = "3"
[package.source]
type = "git"
url = "https://example.invalid/b.git"
reference = "main"
resolved_reference = "def"
"""
PYLOCK = """\
lock-version = "1.0"
[[packages]]
name = "mine"
directory = { path = ".", editable = true }
[[packages]]
name = "old"
version = "2"
marker = "python_version >= '3.11'"
[[packages]]
name = "old"
version = "1"
marker = "python_version < '3.11'"
[[packages]]
name = "named"
vcs = { type = "git", url = "https://example.invalid/b.git", commit-id = "def" }
"""
COMMON = {"old==2", "named @ git+https://example.invalid/b.git@def"}


@pytest.fixture
def read(tmp_path):
    def call(text, encoding="utf-8", newline="\n"):
        (tmp_path / "more").mkdir(exist_ok=True)
        (tmp_path / "more/base.txt").write_text("included==3\n-r ../file\n")
        (tmp_path / "file").write_bytes(text.replace("\n", newline).encode(encoding))
        markers = {"python_version": "3.11", "python_full_version": "3.11.2"}
        return Reader(markers, lambda _: None).read(tmp_path / "file")

    return call


def requirements_of(file):
    return {pin.requirement for pin in file.pins.values()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_requirements_file_gives_the_pins_that_apply(read, encoding, newline):
    file = read(REQUIREMENTS, encoding, newline)
    from_git = "from-git @ git+https://example.invalid/a.git@abc#egg=From_Git"
    assert requirements_of(file) == {"tiny-lib==1.0", "included==3", from_git, *COMMON}
    assert file.pins["old"].sources == ("--extra-index-url", "https://example.invalid/simple")
    assert file.loose == {"loose": ">=1"}


@pytest.mark.parametrize("text", [UV_LOCK, POETRY_LOCK, PYLOCK])
def test_each_lock_format_gives_the_same_pins(read, text):
    file = read(text, "utf-8-sig", "\r\n")
    assert requirements_of(file) == COMMON and file.is_complete


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a==1\nb=2\n", "file:2: 'b=2' is not a requirement"),
        ("a==1\n<<<<<<< HEAD\n", "file:2: "),
        ("-r gone.txt\n", "file:1: there is no file"),
        ("[[package]]\nname = \n", "cannot be read as a lock file"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_another_spelling_is_no_change(read):
    old, new = (Pins.of(read(text), None) for text in ("A_b==1.0\nc==1", "a-B==1.0.0\nc==2"))
    assert old.differences(new) == {"c"}


@pytest.mark.parametrize(
    ("installed", "wanted"), [("2.13.0+cpu", "torch==2.12.0+cpu"), ("2.13.0", "torch==2.12.0")]
)
def test_torch_keeps_the_installed_kind_of_build(read, installed, wanted):
    pins = Pins.of(read("torch==2.12.0+cu126\nnvidia-cublas==12\n"), installed)
    assert pins.laid_over(SideSpec(None, "python"), ["torch"]).requirements == (wanted,)
    assert ("nvidia-cublas" in pins.pins) == ("cpu" not in installed)


@pytest.mark.parametrize(
    ("changes", "here", "releases"),
    [
        ({"requirements/docs.txt": "a==1 a==1", "requirements/prod.txt": "a==1 a==2"}, "", "1 2"),
        ({"requirements.txt": "a==1 a==1", "docs/requirements.txt": "a==1 a==2"}, "", "1 1"),
        ({"requirements.txt": "a>=1 a>=1", "demo/requirements.txt": "a==1 a==2"}, "", "- -"),
        ({"requirements.txt": "a>=1 a>=2", "constraints.txt": "a==1 a==2"}, "", "1 2"),
        ({"requirements.txt": "a==1 a>=2", "requirements-old.txt": "a==1 a==1"}, "", "1 -"),
        ({"requirements.txt": "a==1 b==1", "requirements-new.txt": "b==1 a==2"}, "", "1 2"),
        ({"requirements.txt": "a==1 a==1", "api/requirements.txt": "a==3 a==4"}, "api", "3 4"),
    ],
)
def test_the_most_relevant_file_gives_a_package_its_pin(read, changes, here, releases):
    sides = [{name: read(texts.split()[i]) for name, texts in changes.items()} for i in (0, 1)]
    pins = (file.pins.get("a") for file in joined(sides, Path(here)))
    assert " ".join(str(pin.release) if pin else "-" for pin in pins) == releases
