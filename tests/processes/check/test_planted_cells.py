"""Every planted false result is caught, and no sound cell is flagged."""

import pytest
from planted_cells import FALSE_RESULTS, SOUND_RESULTS, manifest_of

pytestmark = pytest.mark.slow  # test_planted_sample.py is the quick version


@pytest.fixture(scope="module")
def false_results(shared_project):
    return shared_project.run(manifest_of(FALSE_RESULTS)).records


@pytest.fixture(scope="module")
def sound_results(shared_project):
    return shared_project.run(manifest_of(SOUND_RESULTS)).records


@pytest.mark.parametrize("cell", FALSE_RESULTS, ids=lambda cell: cell.name)
def test_a_false_result_is_caught(false_results, cell):
    assert cell.mistake_in(false_results) is None


@pytest.mark.parametrize("cell", SOUND_RESULTS, ids=lambda cell: cell.name)
def test_a_sound_cell_is_not_flagged(sound_results, cell):
    assert cell.mistake_in(sound_results) is None


def test_no_eager_baseline_is_blamed(false_results, sound_results):
    eager = [record for record in (*false_results, *sound_results) if record["fuser"] == "eager"]
    not_ok = {record["benchmark"]: record["status"] for record in eager if record["status"] != "ok"}
    assert not_ok == {
        "a consumed iterator": "error",
        "a growing buffer": "error",
        "a growing list": "error",
        "a queued request": "error",
        "a thread for each call": "error",
        "no eager kernel": "skipped",
    }
