"""Resuming from any cut of the results file."""

from hypothesis import given
from hypothesis import strategies as st

from benchcell.results.fingerprint import fingerprint
from benchcell.results.reading import read_records
from benchcell.results.records import Record, Status, to_line
from benchcell.results.resume import resume

MANIFEST = "fusers: [eager, jit]\nbenchmarks: {model: pointwise, shapes: {n: [1, 2, 3, 4]}}"


@given(st.floats(0, 1), st.sets(st.integers(0, 7), max_size=2))
def test_any_cut_ends_with_each_cell_once_and_keeps_every_sound_group(planner, share, failed):
    groups = planner.groups(MANIFEST)
    lines = []
    for group in groups:
        for member in group.members:
            status = Status.CRASHED if len(lines) in failed else Status.OK
            stamp = fingerprint(member, group.members[0], group.stopping, None, {})
            lines.append(
                to_line(Record(**member.cell.identity(), status=status, fingerprint=stamp))
            )
    cut = "".join(lines)[: round(share * len("".join(lines)))]
    (planner.folder / "results.jsonl").write_text(cut)
    ids = [member.cell.id for group in groups for member in group.members]

    saved = {record.id: record for record in read_records(planner.folder, print)}
    found = resume(groups, groups, saved, lambda member: None)

    again = [member.cell.id for group in found.to_run for member in group.members]
    assert sorted([record.id for record in found.kept] + again) == sorted(ids)
    whole = [
        i for i in range(4) if lines[2 * i + 1].strip() in cut and not {2 * i, 2 * i + 1} & failed
    ]
    assert [record.id for record in found.kept] == [ids[2 * i + j] for i in whole for j in (0, 1)]
