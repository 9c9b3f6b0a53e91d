"""Ranking capabilities by the words of a query, with BM25 over weighted fields."""

import math
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice, pairwise

import snowballstemmer

from capgate.values.canonical import JsonObject

_WEIGHTS = {"title": 3.0, "keywords": 3.0, "code": 2.0, "description": 1.0, "object": 1.0, "allowedFields": 0.5}
_SATURATION = 1.2
_LENGTH_PENALTY = 0.4
_PREFIX_WEIGHT = 0.5
_MOST_COMPLETIONS = 50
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
    """Over one client's capabilities, so that no score depends on what it is not granted."""

    def __init__(self, capabilities: Mapping[str, JsonObject]) -> None:
        self.codes = sorted(capabilities)
        counts = [_weighted_counts(capabilities[code]) for code in self.codes]
        lengths = [sum(count.values()) for count in counts]
        usual_length = sum(lengths) / len(lengths) if any(lengths) else 1.0
        self._postings: dict[str, dict[int, float]] = {}
        for index, count in enumerate(counts):
            damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths[index] / usual_length)
            for term, weight in count.items():
                self._postings.setdefault(term, {})[index] = weight / (weight + damping)
        self._vocabulary = sorted(self._postings)

    def rank(self, query: str) -> list[str]:
        """The codes that match, by relevance and then code; for a blank query, all of them."""
        if not query.strip():
            return self.codes
        scores: dict[int, float] = {}
        for term in _query_terms(query):
            matches = self._matches(term)
            rarity = math.log(1 + (len(self.codes) - len(matches) + 0.5) / (len(matches) + 0.5))
            for index, strength in matches.items():
                scores[index] = scores.get(index, 0.0) + rarity * strength
        ranked = [self.codes[index] for index in sorted(sorted(scores), key=scores.__getitem__, reverse=True)]
        if (exact := query.strip().lower()) in ranked:
            ranked.insert(0, ranked.pop(ranked.index(exact)))
        return ranked

    def _matches(self, term: str) -> dict[int, float]:
        """A word that is not known may be the start of one that is."""
        if term in self._postings or len(term) < 3:
            return self._postings.get(term, {})
        start = bisect_left(self._vocabulary, term)
        completions = (
            word for word in islice(self._vocabulary, start, start + _MOST_COMPLETIONS) if word.startswith(term)
        )
        return {
            index: strength * _PREFIX_WEIGHT for word in completions for index, strength in self._postings[word].items()
        }


def _weighted_counts(capability: JsonObject) -> dict[str, float]:
    counts: dict[str, float] = {}
    for key, weight in _WEIGHTS.items():
        value = capability.get(key, "")
        for term in _terms(value if isinstance(value, str) else " ".join(value)):
            counts[term] = counts.get(term, 0.0) + weight
    return counts
