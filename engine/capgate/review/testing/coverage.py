"""Which conditions the tests saw both to hold and to fail."""

from collections.abc import Iterable
from dataclasses import dataclass

from capgate.compiler.sources import Span
from capgate.review.tracing import Observation, Site


@dataclass
class Condition:
    """As it is written: one rule of a policy counts once, however many capabilities or objects it applies to."""

    rule: str
    key: str
    text: str
    place: Span
    held: bool = False
    failed: bool = False

    @property
    def covered(self) -> bool:
        return self.held and self.failed


def _identity(site: Site) -> tuple[str, str, str]:
    return site.kind, site.rule if site.kind in ("policy", "row policy") else f"{site.owner} {site.rule}", site.key


class Coverage:
    def __init__(self, sites: Iterable[Site]) -> None:
        self._conditions = {
            _identity(site): Condition(_identity(site)[1], site.key, site.expression.text, site.source.span)
            for site in sites
            if site.is_condition
        }

    def add(self, seen: Iterable[Observation]) -> None:
        """An evaluation that ends in an error shows neither."""
        for each in seen:
            if each.site.is_condition:
                condition = self._conditions[_identity(each.site)]
                condition.held |= each.value is True
                condition.failed |= each.value is False

    @property
    def conditions(self) -> list[Condition]:
        return sorted(self._conditions.values(), key=lambda each: (each.place.source.path, each.place[1:]))
