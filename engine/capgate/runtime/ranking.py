"""Ranking capabilities by the words of a query, with BM25 over weighted fields."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice, pairwise

import snowballstemmer

from capgate.values.canonical import JsonObject

Weighed = tuple[str, bool, int]
"""A term of a query, whether it is taken as a prefix, and how many visible capabilities match it."""

_WEIGHTS = {"title": 3.0, "keywords": 3.0, "code": 2.0, "description": 1.0, "object": 1.0, "allowedFields": 0.5}
_SATURATION = 1.2
_LENGTH_PENALTY = 0.4
_PREFIX_WEIGHT = 0.5
_SHORTEST_PREFIX = 3
# Constants stand in for the catalogue's mean length and its size, which hidden capabilities would sway.
_USUAL_LENGTH = 35
_COMMON = 20
_MOST_COUNTED = 200
_FILLER = frozenset("a an and as at by for from i in is it me my of on or please s that the this to with".split())

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han), and Hangul, which glues particles to words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_WORDS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))


def _terms(text: str) -> Iterator[str]:
    text = _CAMEL_HUMP.sub(" ", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    for unspaced, word in _WORDS.findall(text.casefold()):
        if unspaced:
            yield from unspaced
            yield from map("".join, pairwise(unspaced))
        elif word not in _FILLER:
            yield _stem(word)


def _query_terms(query: str) -> list[str]:
    """A lone character of an unspaced script matches too much, so it counts only where the query has no more."""
    terms = list(dict.fromkeys(_terms(query)))
    in_pairs = {char for term in terms if len(term) == 2 and re.match(f"[{_UNSPACED}]", term) for char in term}
    return [term for term in terms if term not in in_pairs]


class SearchIndex:
    """Over one client's capabilities. No score depends on a capability that the caller cannot see."""

    def __init__(self, capabilities: Mapping[str, JsonObject]) -> None:
        self._postings: dict[str, dict[str, float]] = {}
        for code, capability in capabilities.items():
            counts = _weighted_counts(capability)
            damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * sum(counts.values()) / _USUAL_LENGTH)
            for term, weight in counts.items():
                self._postings.setdefault(term, {})[code] = weight / (weight + damping)
        self._vocabulary = sorted(self._postings)

    def weigh(self, query: str, is_visible: Callable[[str], object]) -> list[Weighed]:
        """A word counts for more, the fewer visible capabilities have it. One that none has may start one that does."""
        weighed = []
        for term in _query_terms(query):
            for as_prefix in (False, True) if len(term) >= _SHORTEST_PREFIX else (False,):
                if count := len(list(islice(filter(is_visible, self._matches(term, as_prefix)), _MOST_COUNTED))):
                    weighed.append((term, as_prefix, count))
                    break
        return weighed

    def rank(self, query: str, weighed: Iterable[Weighed]) -> list[str]:
        """The codes that match, visible or not, by relevance and then code."""
        scores: dict[str, float] = {}
        for term, as_prefix, count in weighed:
            rarity = math.log(1 + _COMMON / count)
            for code, strength in self._matches(term, as_prefix).items():
                scores[code] = scores.get(code, 0.0) + rarity * strength
        if (exact := query.strip().lower()) in scores:
            scores[exact] = math.inf
        return sorted(sorted(scores), key=scores.__getitem__, reverse=True)

    def _matches(self, term: str, as_prefix: bool) -> dict[str, float]:
        if not as_prefix:
            return self._postings.get(term, {})
        start, end = (bisect_left(self._vocabulary, bound) for bound in (term, term + "\U0010ffff"))
        matches: dict[str, float] = {}
        for word in self._vocabulary[start:end]:
            for code, strength in self._postings[word].items():
                matches[code] = max(matches.get(code, 0.0), strength * _PREFIX_WEIGHT)
        return matches


def _weighted_counts(capability: JsonObject) -> dict[str, float]:
    counts: dict[str, float] = {}
    for key, weight in _WEIGHTS.items():
        value = capability.get(key, "")
        for term in _terms(value if isinstance(value, str) else " ".join(value)):
            counts[term] = counts.get(term, 0.0) + weight
    return counts
