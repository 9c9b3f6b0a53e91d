"""Ranking capabilities by the words of a query, with BM25 over weighted fields.

A set of capabilities is an int with one bit for each, and those with equal scores are handled as one set. So a search
takes as long as its page, however many capabilities match.
"""

import asyncio
import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial, reduce
from operator import or_

from capgate.runtime.terms import query_terms, terms_of
from capgate.values.canonical import JsonObject

Members = int
Weighed = tuple[str, bool, int]
"""A term of a query, whether it is taken as a prefix, and how many visible capabilities match it."""
Place = Sequence[int]
"""A score and a bit: where a capability stands in a ranking."""

_WEIGHTS = {"title": 3.0, "keywords": 3.0, "code": 2.0, "description": 1.0, "object": 1.0, "allowedFields": 0.5}
_SATURATION = 1.2
_LENGTH_PENALTY = 0.4
_STRENGTHS = 48
_SHORTEST_PREFIX = 3
_EXACT_CODE = 1 << 30
# Constants stand in for the catalogue's mean length and its size, which hidden capabilities would sway.
_USUAL_LENGTH = 35
_COMMON = 6
_MOST_COUNTED = 32
_SLICE = 100


class SearchIndex:
    """Over one client's capabilities. No score depends on a capability that the caller cannot see.

    Nothing can be looked up until `build` has returned.
    """

    def __init__(self, codes: Iterable[str], capability: Callable[[str], JsonObject]) -> None:
        self.codes = sorted(codes, reverse=True)  # The highest bit comes first.
        self._capability = capability
        self._bits: dict[str, int] = {}
        self._by_permission = defaultdict[str, Members](int)
        # For each term, a bit and a strength in turn. As sets, the many rare terms would take most of the memory.
        self._occurrences = defaultdict[str, "array[int]"](partial(array, "I"))
        self._common_postings: dict[str, dict[int, Members]] = {}
        self._vocabulary: list[str] = []
        # Not a method: that would be a cycle, and keep a replaced snapshot in memory until a full collection.
        self.permitted = lru_cache(maxsize=1024)(partial(_permitted, self._by_permission))

    async def build(self) -> None:
        """Lets other calls run between slices. Whoever waits for it shares the work, and may be cancelled."""
        while len(self._bits) < len(self.codes):
            self._add_slice()
            await asyncio.sleep(0)

    def _add_slice(self) -> None:
        start = len(self._bits)
        for bit, code in enumerate(self.codes[start : start + _SLICE], start):
            capability = self._capability(code)
            self._by_permission[capability["permission"]] |= 1 << bit
            for term, strength in _strengths(_texts(capability)).items():
                self._occurrences[term].fromlist([bit, strength])
            self._bits[code] = bit
        if len(self._bits) == len(self.codes):
            self._vocabulary = sorted(self._occurrences)

    def weigh(self, query: str, count_visible: Callable[[Members, int], int]) -> list[Weighed]:
        """A word counts for more, the fewer visible capabilities have it. One that none has may start one that does."""
        weighed = []
        for term in query_terms(query):
            for as_prefix in (False, True) if len(term) >= _SHORTEST_PREFIX else (False,):
                holders = reduce(or_, self._matches(term, as_prefix).values(), 0)
                if count := count_visible(holders, _MOST_COUNTED):
                    weighed.append((term, as_prefix, count))
                    break
        return weighed

    def rank(
        self, query: str, weighed: Iterable[Weighed], among: Members, after: Place | None
    ) -> Iterator[tuple[int, Members]]:
        """The matches with each score, from the best down. A blank query matches everything."""
        by_score = {0: among}
        for term, as_prefix, count in weighed:
            by_score = _with_term(by_score, self._matches(term, as_prefix), math.log(1 + _COMMON / count))
        if (bit := self._bits.get(query.strip().lower())) is not None:
            by_score = _with_term(by_score, {_EXACT_CODE: 1 << bit}, 1)
        if query.strip():
            by_score.pop(0, None)
        last_score, last_bit = after or (math.inf, 0)
        for score in sorted(by_score, reverse=True):
            if score <= last_score:
                yield score, by_score[score] & ((1 << last_bit) - 1) if score == last_score else by_score[score]

    def _matches(self, term: str, as_prefix: bool) -> dict[int, Members]:
        """By strength. Half a word counts for half, and of several words the strongest comes first."""
        if not as_prefix:
            return self._posting(term)
        start, end = (bisect_left(self._vocabulary, bound) for bound in (term, term + "\U0010ffff"))
        matches = defaultdict[int, Members](int)
        for word in self._vocabulary[start:end]:
            for strength, holders in self._posting(word).items():
                matches[strength // 2] |= holders
        return dict(sorted(matches.items(), reverse=True))

    def _posting(self, term: str) -> dict[int, Members]:
        """The capabilities that have a term, by its strength in them."""
        if term in self._common_postings:
            return self._common_postings[term]
        posting: dict[int, Members] = {}
        occurrences = self._occurrences.get(term, ())
        for bit, strength in zip(occurrences[::2], occurrences[1::2], strict=True):
            posting[strength] = posting.get(strength, 0) | 1 << bit
        if len(occurrences) > 2 * _COMMON:
            self._common_postings[term] = posting
        return posting


def _permitted(by_permission: Mapping[str, Members], permissions: frozenset[str]) -> Members:
    return reduce(or_, (by_permission.get(permission, 0) for permission in permissions), 0)


def _with_term(by_score: Mapping[int, Members], matches: Mapping[int, Members], rarity: float) -> dict[int, Members]:
    """Move each capability up by its first match."""
    moved = defaultdict[int, Members](int)
    for score, members in by_score.items():
        for strength, holders in matches.items():
            if both := members & holders:
                moved[score + 1 + round(rarity * strength)] |= both
                members ^= both
        if members:
            moved[score] |= members
    return moved


def _texts(capability: JsonObject) -> tuple[str, ...]:
    values = [capability.get(key, "") for key in _WEIGHTS]
    return tuple([value if isinstance(value, str) else " ".join(value) for value in values])


@lru_cache(maxsize=30_000)  # Clients share capabilities, and a new snapshot has most of the old one's.
def _strengths(texts: tuple[str, ...]) -> Mapping[str, int]:
    counts: dict[str, float] = {}
    for text, weight in zip(texts, _WEIGHTS.values(), strict=True):
        for term in terms_of(text):
            counts[term] = counts.get(term, 0.0) + weight
    damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * sum(counts.values()) / _USUAL_LENGTH)
    return {term: round(_STRENGTHS * weight / (weight + damping)) for term, weight in counts.items()}
