"""Saves a bisect of 32 made-up commits, through the real search, for the tests of reports."""

import contextlib

from benchcell.analysis.verdicts import by_ratio
from benchcell.results.bisects import Reading
from benchcell.results.folder import Folder
from benchcell.search.bisecting.history import Interpreters
from benchcell.search.bisecting.journal import Journal, Task
from benchcell.search.bisecting.readings import judged
from benchcell.search.bisecting.search import Search


class _Commits(Interpreters):
    def title(self, name):
        return f"{name} Change <b>{name}</b> </script>"


def save_bisect(path):
    """Commit c20 is 10% slower. c15 is inconclusive at first, and c23 does not build."""
    history = _Commits([f"c{i}" for i in range(32)])
    digests = {"manifest_digests": [], "model_digests": [], "shapes": []}
    task = Task(good="c0", bad="c31", regression="slower", options={}, **digests)

    def measure(question):
        if question.head == "c23":
            return question.answered({}, untestable="--build failed in c23, with code 1\n  log")
        base, head = (1.1 if int(name[1:]) >= 20 else 1 for name in (question.base, question.head))
        ratio, reach = (
            head / base,
            1.25 if (question.head, question.attempt) == ("c15", 1) else 1.015,
        )
        interval = (ratio / reach, ratio * reach)
        reading = Reading(
            by_ratio(ratio, interval, 0.05), 0.05, ratio, interval, base=base / 1e3, head=head / 1e3
        )
        return question.answered({"net/-/eager": judged(reading, "slower", question.cutoff)})

    def ask(question):
        journal.add(measure(question), {})
        return journal.record.steps[-1]

    with contextlib.closing(Folder(path)) as folder:
        journal = Journal(folder, task, history, print)
        journal.finish(Search(history, ask, "slower", "time").run("c0", "c31"))
    return path
