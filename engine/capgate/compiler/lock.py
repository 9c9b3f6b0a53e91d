"""`capgate.lock`: each published version's definition, and its digest."""

import json
import re
from contextlib import suppress
from pathlib import Path

from capgate.compiler.diagnostics import Report
from capgate.compiler.files import read_source
from capgate.compiler.names import CODE, VERSION
from capgate.compiler.sources import Source, Span
from capgate.snapshot.snapshot import write_atomically
from capgate.text import ticked
from capgate.values.canonical import JsonObject, canonical_json, sha256_hex

LOCK_FILE = "capgate.lock"
FORMAT = 1

Lock = dict[str, JsonObject]
"""Definitions by `code@version`."""

_RESTORE = "only `capgate publish` writes this file; restore it from git"
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


def digest_of(definition: JsonObject) -> str:
    return f"sha256:{sha256_hex(definition)}"


def read_lock(root: Path, report: Report) -> Lock:
    source = read_source(root, LOCK_FILE, report) if (root / LOCK_FILE).exists() else None
    return {} if source is None else parse_lock(source, report)


def parse_lock(source: Source, report: Report) -> Lock:
    if conflict := _CONFLICT.search(source.text):
        help_line = "keep the entries of both sides, with a comma between entries"
        report.error("bad-lock", _line_at(source, conflict.start()), "the lock has a merge conflict", help_line)
        return {}
    try:
        pairs = json.loads(source.text, object_pairs_hook=_without_duplicates)
    except (ValueError, RecursionError) as error:
        at = _line_at(source, getattr(error, "pos", 0))
        report.error("bad-lock", at, f"the lock cannot be read: {getattr(error, 'msg', error)}", _RESTORE)
        return {}
    match pairs:
        case {"format": int(number)} if number != FORMAT:
            report.error("bad-lock", Span(source), f"the lock has format {number}", "upgrade capgate")
        case {"format": int(), "versions": dict(entries)}:
            return {
                name: entry["definition"] for name, entry in entries.items() if _is_sound(name, entry, source, report)
            }
        case _:
            report.error("bad-lock", Span(source), "this is not a capgate lock", _RESTORE)
    return {}


def _without_duplicates(pairs: list[tuple[str, object]]) -> JsonObject:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if mapping[key] != value:
                raise ValueError(f"{ticked(key, 200)} appears twice")
    return mapping


def _is_sound(reference: str, entry: object, source: Source, report: Report) -> bool:
    code, _, version = reference.partition("@")
    match entry:
        case {"digest": digest, "definition": dict(definition)} if CODE.pattern.fullmatch(
            code
        ) and VERSION.pattern.fullmatch(version):
            with suppress(ValueError, RecursionError):  # Python reads some JSON that it cannot write.
                if digest == digest_of(definition):
                    return True
    at = _line_at(source, max(0, source.text.find(f'"{reference}"')))
    report.error("bad-lock", at, f"the lock's entry for {ticked(reference, 200)} was edited", _RESTORE)
    return False


def _line_at(source: Source, offset: int) -> Span:
    line = len(Source(source.path, source.text[:offset]).lines) - 1
    return Span(source, line, 0, line, len(source.line(line)))


def write_lock(root: Path, lock: Lock) -> None:
    """A few lines an entry, in order of name, so that branches which publish different things rarely conflict."""
    entries = [
        f'    "{reference}": {{\n      "digest": "{digest_of(definition)}",\n'
        f'      "definition": {canonical_json(definition)}\n    }}'
        for reference, definition in sorted(lock.items())
    ]
    text = "\n".join(["{", f'  "format": {FORMAT},', '  "versions": {', ",\n".join(entries), "  }", "}", ""])
    write_atomically(root / LOCK_FILE, text.encode())
