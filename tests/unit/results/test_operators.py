"""The table of a profile's operators, in the output folder."""

import contextlib
import json

from saved_runs import record

from benchcell.cells import PROFILE
from benchcell.reports.operators import with_operator_table
from benchcell.results.folder import Folder
from benchcell.results.records import Measured


def profile(**shares):
    rows = [{"name": name, "share": share, "calls": 1} for name, share in shares.items()]
    return {"operators.json": json.dumps(rows)}


def test_the_table_is_saved_beside_the_profile(tmp_path):
    result = Measured(record("eager", time_s=2.0), "", files={PROFILE: profile(mm=0.75)})
    with contextlib.closing(Folder(tmp_path)) as folder:
        folder.save_files("cell", with_operator_table(result))
    (table,) = tmp_path.glob("profiles/*/operators.txt")
    mm, outside = table.read_text().splitlines()[2:]
    assert mm.split() == ["mm", "1.50", "s", "75.0%", "1"]
    assert outside.split()[-3:] == ["500", "ms", "25.0%"]
