import pytest
from fake_runner import FakeHost, group_of

from benchcell.measure.group import measure_group


@pytest.fixture
def host(tmp_path):
    with FakeHost(tmp_path) as host:
        yield host


@pytest.fixture
def measure(host):
    """Measures a group that has a cell for each script, and returns the records by name."""

    def measure(scripts, **stopping):
        host.script = lambda member: scripts[member.cell.id]
        results = measure_group(group_of(*scripts, **stopping), host)
        return {result.record.id: result.record for result in results}

    return measure
