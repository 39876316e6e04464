"""A sample of the planted cells. test_planted_cells.py, which is slow, runs them all.

The tables keep similar cells together, so taking every few rows samples each kind.
"""

import pytest
from planted_cells import FALSE_RESULTS, SOUND_RESULTS, manifest_of

SAMPLE = [*FALSE_RESULTS[::4], *SOUND_RESULTS[::6]]


@pytest.fixture(scope="module")
def records(shared_project):
    return shared_project.run(manifest_of(SAMPLE)).records


@pytest.mark.parametrize("cell", SAMPLE, ids=lambda cell: cell.name)
def test_a_planted_cell_gets_the_right_result(records, cell):
    assert cell.mistake_in(records) is None
