"""One check of a call, and the checks that an expression decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from capgate.compiler.project import Project
from capgate.compiler.sources import Span
from capgate.review.explaining.parts import Part, is_sensitive, parts_of
from capgate.review.tracing import Observation
from capgate.text import printable
from capgate.values.canonical import JsonObject

Verdict = Literal["passed", "failed", "skipped", "unchecked"]
"""A check is skipped if it does not apply to the call, and unchecked if it needs something that was not given."""


@dataclass(frozen=True)
class Check:
    """Its text is safe to print."""

    name: str
    verdict: Verdict
    detail: str
    place: Span | None = None
    parts: tuple[Part, ...] = ()

    def to_json(self) -> JsonObject:
        return {
            "check": self.name,
            "verdict": self.verdict,
            "detail": self.detail,
            **place_json(self.place),
            "values": [{"expression": text, "value": value, "depth": depth} for depth, text, value in self.parts],
        }

    def evidence(self) -> list[str]:
        return [f"{'  ' * depth}{text} = {value}" for depth, text, value in self.parts]


def place_json(place: Span | None) -> JsonObject:
    return {"file": place and place.source.path, "line": place and place.line + 1}


def observed(project: Project, seen: Sequence[Observation], *, with_values: bool) -> Check:
    """What the last evaluation in `seen` came to."""
    last = seen[-1]
    site = last.site
    text = f"`{printable(site.expression.text)}`"
    verdict: Verdict
    if last.error:
        verdict, detail = "failed", f"{text} cannot be evaluated"
    elif last.value:
        verdict, detail = "passed", f"{text} is true"
    elif site.key == "when":
        verdict, detail = "skipped", f"does not apply: {text} is false"
    else:
        verdict, detail = "failed", f"{text} is false"
    parts: tuple[Part, ...] = ()
    if with_values:
        parts = parts_of(project, last)
        guard = seen[-2] if len(seen) > 1 and site.key == "that" else None
        if guard and (guard.site.rule, guard.site.key) == (site.rule, "when"):
            detail += f", and it applies because `{printable(guard.site.expression.text)}`"
            parts += tuple(part for part in parts_of(project, guard) if part not in parts)
    # Which error it was can depend on the values.
    if last.error and not is_sensitive(project, site):
        detail += f": {printable(str(last.error))}"
    name = site.rule if site.kind in ("summary", "step") else f"{site.kind} {site.rule}"
    return Check(name, verdict, detail, site.source.span, parts)
