"""What a run found: figures, targets, and what could not be measured."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path


class Unavailable(Exception):
    """A peer, a data set or a feature is not there."""


class Failed(Exception):
    """A side gave a wrong answer or none, so its time does not count."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"{what}: expected {wanted!r:.200}, found {found!r:.200}")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    work: str
    side: str
    value: float
    unit: str


@dataclass(frozen=True)
class Target:
    work: str
    value: float
    goal: float
    unit: str
    met: bool
    against: str | None = None
    """With a peer, `value` is how many times better capgate is."""
    figures: str = ""


@dataclass
class Report:
    setting: dict[str, str] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    not_measured: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def figure(self, work: str, side: str, value: float, unit: str) -> Figure:
        print(f"  {work:<58} {side:<18} {number(value):>9} {unit}", flush=True)
        self.figures.append(Figure(work, side, value, unit))
        return self.figures[-1]

    def compare(self, work: str, ours: Figure, theirs: Figure, goal: float) -> None:
        ratio = ours.value / theirs.value if ours.unit.endswith("/s") else theirs.value / ours.value
        figures = f"{number(ours.value)} vs {number(theirs.value)} {ours.unit}"
        self.targets.append(Target(work, ratio, goal, "×", ratio >= goal, theirs.side, figures))

    def at_most(self, work: str, value: float, goal: float, unit: str) -> None:
        self.targets.append(Target(work, value, goal, unit, value <= goal))

    @contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """Note why the block gave no figure, and carry on with the rest of the run."""
        try:
            yield
        except Unavailable as reason:
            self.not_measured[work] = str(reason)
            print(f"  {work}: not measured: {reason}", flush=True)
        except Exception as error:
            self.failed[work] = str(error) if isinstance(error, Failed) else repr(error)
            print(f"  {work}: FAILED: {self.failed[work]}", flush=True)

    def print_summary(self) -> None:
        print("\nTargets")
        for each in self.targets:
            goal = f"{'at least' if each.against else 'at most'} {each.goal:g} {each.unit}"
            against = f"  {each.against}: {each.figures}" if each.against else ""
            reached = f"{number(each.value)} {each.unit}"
            print(f"  {'met' if each.met else 'MISSED':<7}{each.work:<52} {reached:>9}  ({goal}){against}")
        for title, reasons in (("Not measured", self.not_measured), ("Failed", self.failed)):
            if reasons:
                print(f"\n{title}", *(f"  {work}: {why}" for work, why in reasons.items()), sep="\n")

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
