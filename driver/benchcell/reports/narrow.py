"""The report on `narrow`, and the one that can be pasted into a PyTorch issue."""

from __future__ import annotations

from collections.abc import Sequence

from benchcell_child.contract.subgraphs import SCRIPT, TENSORS, Finding, Stage

from .. import units
from ..cells import Cell
from ..results.narrowed import Narrowed, Outcome, Remedy
from ..results.records import Record, Status
from ..results.saved import SavedNarrow
from . import cells, run, summary
from .document import (
    Block,
    Column,
    Document,
    Entry,
    Note,
    Notes,
    Paragraph,
    Row,
    Section,
    Table,
    Verbatim,
    sentence,
    tone_of,
)
from .formats import markdown

_MOST_NAMED, _LOG_LINES = 8, 60
_VERBS = {
    Finding.SLOWER.value: "is slower than eager",
    Finding.WRONG.value: "gives a wrong result",
    Finding.ERROR.value: "fails",
}
_SCOPE = "Only a cell that is slower, wrong or an error, where eager works, can be narrowed."
_NO_REMEDY = "No change that was tried avoids the fault."
_STAGES = {"eager": "dynamo only", "aot_eager": "with AOTAutograd"}


def document(saved: SavedNarrow) -> Document:
    notes = cells.Footnotes(saved)
    blocks: list[Block] = [cells.table(saved.records, saved, notes, _status), notes.block()]
    for found in saved.narrowed:
        whose = "a PyTorch issue" if found.stage in tuple(Stage) else "the backend's authors"
        paths = {"Reproducer": found.reproducer, f"Report for {whose}": found.report}
        files = [Verbatim(str(saved.folder / x), label) for label, x in paths.items() if x]
        title = f"{found.id} {_VERBS.get(found.finding, found.finding)}"
        blocks.append(Section(title, [*_findings(found), *_remedies(found), *files]))
    narrowed = sum(one.is_narrowed for one in saved.narrowed)
    title = f"{narrowed:,} of {units.count_text(len(saved.narrowed), 'fault')} narrowed"
    ids = {one.id for one in saved.narrowed}
    if others := [x for x in saved.records if x.id not in ids and x.status is not Status.OK]:
        blocks.append(Paragraph(f"Not looked into: {summary.status_counts(others)}. {_SCOPE}"))
    elif not (saved.narrowed or saved.missing):
        blocks.append(Paragraph("No cell is clearly slower, wrong or broken under torch.compile."))
    return run.with_facts(title if ids else "Nothing was narrowed", blocks, blocks, saved)


def _status(record: Record) -> dict[str, Entry]:
    return {"status": Entry(record.status.value, tone=tone_of(record.status))}


def for_pytorch(found: Narrowed, cell: Cell, script: str, output: str, versions: str) -> str:
    """Returns Markdown with the headings of PyTorch's template for torch.compile's bugs."""
    workload, fuser = cell.workload, cell.fuser
    operators = f" for {_some(list(dict.fromkeys(found.operators)))}" if found.operators else ""
    title = f"[{found.stage or 'torch.compile'}] compiled code {_VERBS[found.finding]}{operators}"
    settings = {
        **{
            name: getattr(workload, name)
            for name in ("device", "threads", "mode", "dtype", "dynamic")
        },
        **{name: getattr(fuser, name) for name in ("options", "compile_mode", "fullgraph")},
    }
    listed = ", ".join(f"{name}={value}" for name, value in settings.items() if value)
    described = [
        Verbatim(title, "Title"),
        Verbatim(listed, "Settings"),
        *_findings(found),
        *_remedies(found),
    ]
    if found.speedup or found.remedies:
        method = "Speed-ups come from separate processes that took turns with eager."
        described.append(Paragraph(f"{method} Their 95% intervals are in brackets."))
    if script:
        needs = "torch, the model's own file," if found.imports_model else "only torch"
        warning = (
            f"{TENSORS} holds real weights, inputs and intermediate values of the model. Attach it "
            f"only if those may be published. {SCRIPT} needs {needs} and that file."
        )
        code = Verbatim(script.rstrip(), SCRIPT, is_code=True)
        described += [Paragraph(warning, lead="Reproducer."), code]
    printed = [line for line in output.splitlines() if not line.startswith("[benchcell]")]
    errors = [line for line in printed[:-_LOG_LINES] if " error: " in line][:_MOST_NAMED]
    reasons = [one.reason for one in found.ablation.values() if one.reason]
    log = "\n".join([*errors, *["..."] * bool(errors), *printed[-_LOG_LINES:]] or reasons[-1:])
    blocks = [
        Section("Describe the bug", described),
        Section("Error logs", [Verbatim(log or "None.", is_code=True)]),
        Section("Versions", [Verbatim(versions.strip() or "unknown", is_code=True)]),
    ]
    return markdown.render([Document(f"torch.compile {_VERBS[found.finding]}", blocks)])


def _some(texts: Sequence[str]) -> str:
    more = len(texts) - _MOST_NAMED
    return ", ".join(texts[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _speedup(one: Outcome | Remedy) -> str:
    interval = units.interval_text(one.speedup_interval)
    return f"{units.ratio_text(one.speedup)} {interval and f'({interval})'}".strip()


def _findings(found: Narrowed) -> list[Block]:
    titles = ("backend", "stages", "status", "time", "speed-up")
    rows = [
        Row(
            dict(
                zip(
                    titles,
                    (
                        name,
                        _STAGES.get(name, "all"),
                        one.status,
                        units.time_text(one.time_s),
                        _speedup(one),
                    ),
                )
            )
        )
        for name, one in found.ablation.items()
    ]
    columns = [Column(title, is_text=title in titles[:3]) for title in titles]
    blocks: list[Block] = (
        [Paragraph(found.stage, lead="Stage:"), Table(columns, rows)] if found.stage else []
    )
    if found.fixed_cost_s:
        blocks.append(Paragraph(_fixed_cost(found)))
    elif found.operators:
        pairs = zip(found.operators, found.locations)
        listed = [f"{name} at {place}" if place else name for name, place in pairs]
        if len(listed) > _MOST_NAMED:
            listed[_MOST_NAMED:] = [f"and {len(listed) - _MOST_NAMED:,} more"]
        blocks += [Verbatim("\n".join(listed), is_code=True), Paragraph(_subgraph(found))]
        if found.subgraph and found.subgraph.count("\n") <= 2 * _MOST_NAMED:
            blocks.append(Verbatim(found.subgraph, is_code=True))
    if found.locations and not found.operators:
        blocks.append(Paragraph(_some(found.locations), lead="Graph breaks:"))
    if found.imports_model:
        blocks.append(Paragraph("The fault shows only once the model's own code has been run."))
    if found.reproduces is False:
        blocks.append(
            Paragraph("The reproducer did not show the fault when it was run in a new process.")
        )
    if found.doubt:
        blocks.append(Paragraph(f"{found.doubt}.", lead="Not narrowed further:"))
    return blocks


def _fixed_cost(found: Narrowed) -> str:
    text = (
        f"The whole loss is a fixed cost of {units.time_text(found.fixed_cost_s)} for each call, "
        "for torch.compile's guards and wrappers."
    )
    if found.locations:
        text += " Every graph pays it again, so removing the graph breaks would cut it."
    if found.pays_from:
        return f"{text} Compiling pays from {found.pays_from}."
    if found.grows_from:
        return f"{text} Another loss grows with the inputs; to find it, narrow {found.grows_from}."
    if found.largest_tried:
        return f"{text} Compiling still does not pay at {found.largest_tried}."
    return f"{text} The model could not be run on larger inputs."


def _subgraph(found: Narrowed) -> str:
    outcome, count = found.subgraph_outcome or Outcome(), found.operator_count
    where = ", with the backward pass" * found.in_backward
    text = f"Alone, out of the model's {units.count_text(count, 'operator')}{where}"
    if not outcome.speedup:
        return f"{text}: {outcome.reason}"
    times = f"{units.time_text(outcome.time_s)} against eager's {units.time_text(outcome.eager_s)}"
    text = f"{text}, this subgraph takes {times}, a speed-up of {_speedup(outcome)}."
    subject = (
        f"The model has {found.repeats:,} like it, which lose" if found.repeats > 1 else "It loses"
    )
    if found.lost_share is None:
        return text
    return f"{text} {subject} {found.lost_share:.0%} of what the whole model loses."


def _remedies(found: Narrowed) -> list[Block]:
    if not found.finished:
        return []
    notes = [
        Note(
            sentence(one.change),
            f"{number}.",
            figure=_speedup(one),
            blocks=[Verbatim(one.code, is_code=True)],
        )
        for number, one in enumerate(found.remedies, 1)
    ]
    lead = "Remedies to run before compiling, with the whole model's checked speed-up over eager:"
    blocks: list[Block] = [Paragraph(lead), Notes(notes)] if notes else []
    if not any((one.speedup_interval or (0,))[0] > 1 for one in found.remedies):
        text = "Nothing that was tried clearly beats eager on these inputs."
        if found.finding != Finding.SLOWER:
            text = "These avoid the fault, but none clearly beats eager." if notes else _NO_REMEDY
        blocks.append(Paragraph(text))
    return blocks
