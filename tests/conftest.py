import signal

import pytest
from hypothesis import HealthCheck, settings
from project import Project
from repository import Repository

from benchcell.manifest.targets import load_targets
from benchcell.plan.expansion import expand

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell has background jobs ignore SIGINT, and the drivers that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    """For one run that many tests look at, since each run pays for an import of torch."""
    return Project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module", params=["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def launch(request):
    """Under spawn every child imports torch, so most repeats under it are left to the slow set."""
    return request.param


class Planner:
    def __init__(self, folder):
        self.folder = folder
        self.notices = []

    def groups(self, manifest, name="bench.yaml", **options):
        data = manifest.encode() if isinstance(manifest, str) else manifest
        (self.folder / name).write_bytes(data)
        benchmarks = load_targets([name], options, False, self.notices.append)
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
def repo(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("repo"))
