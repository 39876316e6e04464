"""The fixtures that every tier shares. tests/support/project.py says how to run a command."""

import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from project import Project
from repository import Repository
from scripted_project import ScriptedProject
from warm_processes import WarmProcesses

from benchcell import masking
from benchcell.manifest.overrides import Overrides
from benchcell.manifest.plan.expansion import expand
from benchcell.manifest.targets import load_targets

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell makes its background jobs ignore SIGINT, and the drivers that we start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Keep the tests out of a CI job's summary page, and independent of the user's git settings.
os.environ.pop("GITHUB_STEP_SUMMARY", None)
os.environ["COLUMNS"] = "200"  # or tables would fit the terminal in which the tests run
os.environ["BENCHCELL_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "benchcell")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
for role in ("AUTHOR", "COMMITTER"):
    os.environ[f"GIT_{role}_NAME"] = "test"
    os.environ[f"GIT_{role}_EMAIL"] = "test@example.invalid"


@pytest.fixture(autouse=True)
def _no_secrets_of_other_tests(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", {})


@pytest.fixture(autouse=True)
def _same_random_tensors_in_every_run():
    if torch := sys.modules.get("torch"):  # the unit tests do not import it
        torch.default_generator.manual_seed(0)


@pytest.fixture(scope="session")
def warm_processes(tmp_path_factory):
    processes = WarmProcesses(tmp_path_factory.mktemp("templates"))
    yield processes
    processes.close()


@pytest.fixture
def project(tmp_path_factory, warm_processes):
    return Project(tmp_path_factory.mktemp("project"), warm_processes)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory, warm_processes):
    """A project for one run that all the tests of a file look at."""
    return Project(tmp_path_factory.mktemp("project"), warm_processes)


@pytest.fixture(scope="module", params=["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def launch(request):
    """Repeats a test under spawn. That is in the slow set, because every child imports torch."""
    return request.param


class Planner:
    """Turns the text of a manifest into planned cells, and collects the notices."""

    def __init__(self, folder):
        self.folder = folder
        self.notices = []

    def groups(self, manifest, name="bench.yaml", **options):
        data = manifest.encode() if isinstance(manifest, str) else manifest
        (self.folder / name).write_bytes(data)
        benchmarks = load_targets([name], Overrides(options), self.notices.append)
        return expand(benchmarks, "python", 3, self.notices.append)

    def members(self, manifest, **options):
        return [member for group in self.groups(manifest, **options) for member in group.members]

    def ids(self, manifest, **options):
        return [member.cell.id for member in self.members(manifest, **options)]


@pytest.fixture
def planner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text("def net(batch, width=4): ...\ndef free(**shape): ...\n")
    return Planner(tmp_path)


@pytest.fixture
def repo(tmp_path_factory, warm_processes):
    return Repository(tmp_path_factory.mktemp("repo"), warm_processes)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """A project whose commands run on the fake runner."""
    path = tmp_path / "project"
    path.mkdir()
    monkeypatch.chdir(path)
    monkeypatch.setattr("sys.argv", ["__main__.py"])
    return ScriptedProject(path)
