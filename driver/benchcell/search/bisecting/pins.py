"""Searches the pins that differ between two sides for a package, and then for its release.

The pins are moved one step at a time, which makes a line that an ordinary search can halve. A step
that changes nothing by itself has a partner among the earlier ones, which another search finds.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from ...errors import InputError
from ...results.bisects import Finding
from ...sides.locks.files import Pin
from ...sides.locks.pins import PinChange, Pins
from ...sides.locks.steps import Step, steps_between
from ...sides.releases.commands import IndexUnreachable
from ...sides.releases.installer import releases_between
from ...sides.releases.overlays import Overlays
from ...sides.revisions.paths import SideSpec
from .history import Mixes

# Searches a line of versions, for these cells or for all that are selected.
SearchLine = Callable[[Sequence[str], tuple[str, ...] | None], list[Finding]]


@dataclass(frozen=True)
class PinSearch:
    """One search. Every mix runs the code of `side`."""

    change: PinChange
    side: SideSpec
    mixes: Mixes
    overlays: Overlays
    search: SearchLine

    def run(self, good: str, bad: str, cells: tuple[str, ...] | None = None) -> list[Finding]:
        """Returns the packages to blame. `good` and `bad` are the names for the two ends."""
        old, new = (self.overlays.releases_of(self._side(x)) for x in ((), self.change.changed))
        markers = self.overlays.interpreter(self.side.python).markers
        steps = steps_between(self.change.changed, old, new, markers)
        line = self._line((), steps, good, bad)
        findings = self.search(line, cells)
        step_at = dict(zip(line[1:], steps))
        found = sorted(
            (one for one in findings if not one.doubt and steps),
            key=lambda one: line.index(one.suspects[0]),
        )
        explained = [one for one in findings if one.doubt]
        culprits = [step_at[one.suspects[0]] for one in found]
        for finding, step in zip(found, culprits):
            innocent = [one for one in steps[: steps.index(step)] if one not in culprits]
            explained += self._explain(finding, step, innocent)
        return explained

    def _side(self, moved: Collection[str], others: Mapping[str, Pin] | None = None) -> SideSpec:
        """Returns the side in which the packages `moved` have their new pins.

        For a changed pin that no cell imports, the installer finds a release that fits.
        """
        old, new = self.change.base, self.change.head
        pins = {name: pin for name, pin in old.pins.items() if pin == new.pins.get(name)}
        for name in self.change.changed:
            if pin := (new if name in moved else old).pins.get(name):
                pins[name] = pin
        mix = Pins(
            pins | dict(others or {}), old.is_complete and new.is_complete, old.loose | new.loose
        )
        return mix.laid_over(self.side, self.change.needed)

    def _add(self, name: str, side: SideSpec) -> str:
        at_commit = f" at {self.side.commit[:10]}" if self.side.commit else ""
        return self.mixes.add(name + at_commit, side)

    def _line(self, held: Collection[str], steps: Sequence[Step], good: str, bad: str) -> list[str]:
        """Names the mixes in which `held`, and ever more of the steps, have their new pins."""
        moved, line = set(held), [self._add(good, self._side(held))]
        for count, step in enumerate(steps[:-1], 1):
            moved |= {*step.names, *step.after}
            name = f"{count} of {len(steps)} pins, up to {' and '.join(step.names)}{_with(held)}"
            line.append(self._add(name, self._side(moved)))
        moved |= {name for step in steps for name in (*step.names, *step.after)}
        return [*line, self._add(bad, self._side(moved))]

    def _explain(self, found: Finding, step: Step, earlier: list[Step]) -> Iterator[Finding]:
        """Yields the releases to blame. Without any, it blames the step's new pins."""
        cells, partners = tuple(dict.fromkeys(one.cell for one in found.effects)), list[Step]()
        while not (releases := self._search_releases(step, partners, cells)):
            held = _names([step, *partners])
            earlier = [one for one in earlier if one.names[0] not in held]
            line = self._line(held, earlier, f"old pins{_with(held)}", f"earlier pins{_with(held)}")
            more = [x for x in self.search(line, cells) if not x.doubt] if earlier else []
            if not more:
                yield replace(found, packages=self._new_pins([step, *partners]))
                return
            partners.append(earlier[position := line.index(more[0].suspects[0]) - 1])
            earlier = earlier[:position]
        theirs: list[str] = []
        for partner in partners:
            others = [one for one in (step, *partners) if one != partner]
            own = self._search_releases(partner, others, cells)
            theirs += own[0].packages if own and own[0].packages else self._new_pins([partner])
        shares = {effect.cell: effect.share for effect in found.effects}
        for finding in releases:
            effects = tuple(
                replace(one, share=one.share and min(one.share, 1) * (shares.get(one.cell) or 1))
                for one in finding.effects
            )
            packages = () if finding.doubt else (*finding.packages, *theirs)
            yield replace(finding, effects=effects, packages=packages)
        if all(finding.doubt for finding in releases):
            yield replace(found, packages=self._new_pins([step, *partners]))

    def _new_pins(self, steps: Sequence[Step]) -> tuple[str, ...]:
        return tuple(_text(name, self.change.head) for step in steps for name in step.names)

    def _search_releases(
        self, step: Step, partners: Sequence[Step], cells: tuple[str, ...]
    ) -> list[Finding]:
        """Searches the releases of a step's first package. Its others get whichever fit."""
        (name, *others), change = step.names, self.change
        held = (_names([step, *partners])) - set(step.names)
        sides = {change.base.text_of(name): self._side(held)}
        ranges = {pin.name: pin for pin in map(self._range_of, others) if pin}
        for version in self._versions_between(name):
            pin = Pin.of(name, version, change.head.pins[name].sources)
            sides[version] = self._side({*held, *others}, {name: pin, **ranges})
        sides[change.head.text_of(name)] = self._side({*held, *step.names})
        line = {self._add(f"{name} {x}{_with(held)}", side): x for x, side in sides.items()}
        findings = self.search(list(line), cells)
        for position, finding in enumerate(findings):
            packages = self._new_pins([step])
            if not finding.doubt and finding.suspects[0] != list(line)[-1]:
                got = self.overlays.releases_of(self.mixes.side(finding.suspects[0]))
                packages = tuple(f"{x}=={got[x].version}" for x in step.names if x in got)
            findings[position] = finding if finding.doubt else replace(finding, packages=packages)
        return findings

    def _ends_of(self, name: str) -> list[Version]:
        pins = (side.pins.get(name) for side in (self.change.base, self.change.head))
        versions = [pin.release for pin in pins if pin and isinstance(pin.release, Version)]
        return versions if len(versions) == 2 else []

    def _range_of(self, name: str) -> Pin | None:
        if not (ends := sorted(self._ends_of(name))):
            return None
        wanted = f"{name}>={ends[0].public},<={ends[1].public}"
        return Pin(name, wanted, wanted, self.change.head.pins[name].sources)

    def _versions_between(self, name: str) -> list[str]:
        """Returns the releases between its two pins, or none if the index lacks those."""
        if not (ends := self._ends_of(name)):
            return []
        installer = self.overlays.installer(self.side.python, self.change.head.pins[name].sources)
        try:
            versions = releases_between(installer, name, *sorted(ends))[1:-1]
        except IndexUnreachable:
            raise
        except InputError:
            return []
        return versions if ends[0] < ends[1] else versions[::-1]


def _names(steps: Sequence[Step]) -> set[str]:
    return {name for step in steps for name in (*step.names, *step.after)}


def _with(held: Collection[str]) -> str:
    return f", with the new {' and '.join(sorted(held))}" if held else ""


def _text(name: str, pins: Pins) -> str:
    pin = pins.pins.get(name)
    if pin is None:
        return f"{name} {pins.text_of(name)}"
    return f"{name}{'==' if isinstance(pin.release, Version) else ' @ '}{pin.release}"
