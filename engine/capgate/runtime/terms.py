"""From text in any script to the terms that search matches."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import snowballstemmer

_FILLER = frozenset("a an and as at by for from i in is it me my of on or please s that the this to with".split())

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han), and Hangul, which glues particles to words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_WORDS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if word[-1].isdigit():  # No suffix ends in one, and the stemmer is slow.
        return word
    return str(snowballstemmer.stemmer("english").stemWord(word))


def terms_of(text: str) -> Iterator[str]:
    text = _CAMEL_HUMP.sub(" ", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    for unspaced, word in _WORDS.findall(text.casefold()):
        if unspaced:
            yield from unspaced
            yield from map("".join, pairwise(unspaced))
        elif word not in _FILLER:
            yield _stem(word)


def query_terms(query: str) -> list[str]:
    """A lone character of an unspaced script matches too much, so it counts only where the query has no more."""
    terms = list(dict.fromkeys(terms_of(query)))
    in_pairs = {char for term in terms if len(term) == 2 and re.match(f"[{_UNSPACED}]", term) for char in term}
    return [term for term in terms if term not in in_pairs]
