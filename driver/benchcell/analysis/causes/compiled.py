"""Names what torch.compile adds: graph breaks, recompiles, its fixed overhead and its kernels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from benchcell_child.contract.profiles import Note, OperatorsProfiled, Part, Place

from ... import units
from ...results.causes import CauseKind
from .ledger import GRAPH, WRAPPER, Account
from .suspects import CALLING_S, Suspect, scaled, some, total

COMPILED_CODE = "compiled code"


def take_suspects(
    accounts: dict[Place, Account], base: OperatorsProfiled, head: OperatorsProfiled
) -> list[Suspect]:
    """Returns the compiler's suspects, and removes the accounts that they stand for."""
    if WRAPPER not in accounts:
        return []
    wrapper, graph = accounts.pop(WRAPPER), accounts.pop(GRAPH, None)
    was_compiled = wrapper.base_place is not None
    breaks = _new_notes(base.compiler.graph_breaks, head.compiler.graph_breaks)
    recompiles = head.compiler.recompiles[len(base.compiler.recompiles) :]
    nodes = _new_nodes(base.compiler.nodes, head.compiler.nodes)
    lines = {place.location: place for place in accounts if place.part is Part.LINE}
    costs = {
        note: [accounts.pop(lines[note.place.location]).added_s]
        for note in breaks
        if lines.get(note.place.location) in accounts
    }
    suspects, wrapper_s = [], wrapper.added_s
    if breaks and was_compiled:
        # The same operations now take longer because the graph has been cut, or given up.
        shared = [wrapper_s, *_take_uncompiled_lines(accounts, base, head)]
        if graph and not nodes:
            shared, graph = [*shared, graph.added_s], None
        for note in breaks:
            costs.setdefault(note, []).append(scaled(total(shared), 1 / len(breaks)))
    else:
        if recompiles:
            share = 1.0 if was_compiled else min(head.guards_share, 1.0)
            suspects.append(_recompile(recompiles, scaled(wrapper_s, share)))
            wrapper_s = scaled(wrapper_s, 1 - share)
        if graph and (fixed_s := head.compiler.fixed_s):  # any more is the kernels' doing
            beyond_s = [max(seconds - fixed_s, 0.0) for seconds in wrapper_s]
            graph = replace(graph, added_s=total([graph.added_s, beyond_s]))
            wrapper_s = [min(seconds, fixed_s) for seconds in wrapper_s]
        untimed = [note for note in breaks if note not in costs]
        suspects.append(_overhead(head, wrapper_s, wrapper.runs_other_code or bool(nodes), untimed))
    suspects += [
        Suspect(CauseKind.GRAPH_BREAK, note.text, note.place, total(series))
        for note, series in costs.items()
    ]
    if graph:
        suspects.append(
            _at_worst_kernel(_graph(graph, nodes if was_compiled else [], head), base, head)
        )
    return suspects


def with_unlisted_breaks(listed: Sequence[Suspect], breaks: Sequence[Place]) -> list[Suspect]:
    """Names the new graph breaks whose cost is too small or unclear, beside a compiler's cause."""
    result = list(listed)
    named = {suspect.place for suspect in listed if suspect.kind is CauseKind.GRAPH_BREAK}
    unlisted = [place.location for place in breaks if place not in named]
    kinds = (CauseKind.OVERHEAD, CauseKind.GRAPH_BREAK)
    index = next((i for i, suspect in enumerate(listed) if suspect.kind in kinds), None)
    if unlisted and index is not None:
        remark = (
            f"not counted: {units.count_text(len(unlisted), 'graph break')} at {some(unlisted)}"
        )
        detail = "; ".join(filter(None, [listed[index].detail, remark]))
        result[index] = replace(listed[index], detail=detail)
    return result


def _new_notes(base: Sequence[Note], head: Sequence[Note]) -> list[Note]:
    """Returns the head's notes beyond as many of each text as the base has."""
    old_lines = Counter((note.text, note.place.text) for note in base)
    edited, new = [], []
    for note in head:
        old_lines[note.text, note.place.text] -= 1
        if old_lines[note.text, note.place.text] < 0:
            edited.append(note)
    old_texts = Counter(text for text, _ in (+old_lines).elements())
    for note in edited:
        old_texts[note.text] -= 1
        if old_texts[note.text] < 0:
            new.append(note)
    return new


def _new_nodes(base: Sequence[Note], head: Sequence[Note]) -> list[Note]:
    """Returns the operations that the base's graphs lack, those of the busiest line first."""
    nodes = _new_notes(base, head)
    per_line = Counter(note.place for note in nodes)
    return sorted(nodes, key=lambda note: -per_line[note.place])


def _take_uncompiled_lines(
    accounts: dict[Place, Account], base: OperatorsProfiled, head: OperatorsProfiled
) -> list[list[float]]:
    """Removes the lines that were in one of the base's graphs and now run eagerly."""
    was, still = ({note.place.text for note in side.compiler.nodes} for side in (base, head))
    places = [
        p for p in accounts if p.text and p.text in was - still and not accounts[p].base_place
    ]
    return [accounts.pop(place).added_s for place in places]


def _recompile(guards: Sequence[Note], added_s: Sequence[float]) -> Suspect:
    detail = "a call checks the guards of versions that it does not use"
    return Suspect(CauseKind.RECOMPILE, guards[-1].text, guards[-1].place, added_s, detail=detail)


def _overhead(
    head: OperatorsProfiled, added_s: Sequence[float], is_changed: bool, breaks: Sequence[Note]
) -> Suspect:
    detail = None
    if breaks:
        where = some([note.place.location for note in breaks])
        detail = f"with {units.count_text(len(breaks), 'graph break')} at {where}"
    name = "torch.compile's guards and wrappers"
    return Suspect(CauseKind.OVERHEAD, name, head.entry, added_s, is_changed, detail)


def _graph(account: Account, nodes: Sequence[Note], head: OperatorsProfiled) -> Suspect:
    """Describes the compiled graphs, whose kernels mix many lines and so are timed as a whole."""
    calls = account.events + sum(sum(counts.values()) for counts in account.head_calls.values())
    is_new = account.base_place is None
    graph = Suspect(
        CauseKind.OPERATOR,
        COMPILED_CODE,
        head.entry,
        account.added_s,
        is_changed=account.is_changed or bool(nodes),
        detail="it is slower than the operators that it replaces" if is_new else None,
        in_kernels_s=max(fmean(account.added_s) - CALLING_S * calls, 0),
    )
    if not nodes:
        return graph
    operations = some([note.text.partition(" ")[0] for note in nodes])
    counts = Counter(f"{note.text} at {note.place.location}" for note in nodes)
    listed = some([text if n == 1 else f"{text} ({n} times)" for text, n in counts.items()])
    name, detail = f"{COMPILED_CODE} with {operations}", f"new in the graph: {listed}"
    return replace(graph, name=name, place=nodes[0].place, detail=detail)


def _at_worst_kernel(graph: Suspect, base: OperatorsProfiled, head: OperatorsProfiled) -> Suspect:
    """Moves the suspect to the line behind most of the work in the kernel that loses most."""
    kernels = [kernel for kernel in head.compiler.kernels if kernel.operators]
    lines = [{note.place.location for note in kernel.operators} for kernel in kernels]
    still_called = {use.name for use in head.operators}
    lost_s = [kernel.seconds for kernel in kernels]
    for use in (use for use in base.operators if use.name not in still_called):
        heirs = [i for i, own in enumerate(lines) if (use.forward or use.place).location in own]
        for position in heirs:
            lost_s[position] -= use.seconds / len(heirs)
    if not kernels or max(lost_s) <= 0:
        return graph
    first, *others = kernels[lost_s.index(max(lost_s))].operators
    detail = f"the kernel that loses most does most of its work for {first.text}"
    if others := [note for note in others if note.text != first.text]:
        detail += f", and is fused with {some([note.text for note in others])}"
    return replace(
        graph, name=f"{COMPILED_CODE} for {first.text}", place=first.place, detail=detail
    )
