"""The audit as text, JSON and CSV, each written a batch at a time."""

import sys
from collections.abc import AsyncIterable, Iterable, Iterator, Sequence
from itertools import chain

from capgate.store.audit_search import FIELDS
from capgate.text import printable, quoted, to_json
from capgate.values.canonical import JsonObject

Batches = AsyncIterable[Iterable[JsonObject]]

_FORMULA_STARTS = ("=", "+", "-", "@")


def text_lines(entry: JsonObject) -> Iterator[str]:
    outcome = entry["outcome"]
    if entry["idempotentHit"]:
        outcome += " (repeat, no write)"
    elif entry["rule"] and outcome != "SUCCESS":
        outcome += f" ({entry['rule']})"
    record = "" if entry["recordId"] is None else f" {to_json(entry['recordId'])}"
    who = f"{entry['user'] or '-'} via {entry['client']}"
    yield printable(f"{entry['at'][:19]}Z  {who}  {entry['capability'] or '-'}{record}  {outcome}")
    for write in entry["writes"]:
        fields = {name: name for name in write["fields"]}
        for name, change in write["history"].items():
            fields[name] = f"{name} {to_json(change['old'])} → {to_json(change['new'])}"
        row = f"{write['object']} {to_json(write['recordId'])}"
        yield printable(f"    {write['operation'].lower()} {row}: {', '.join(fields.values())}")


def _write_lines(lines: Iterable[str]) -> None:
    """In one piece, as standard output may be unbuffered."""
    sys.stdout.write("\n".join(lines) + "\n")


async def write_text(batches: Batches) -> None:
    async for batch in batches:
        _write_lines(chain.from_iterable(map(text_lines, batch)))


async def write_json(batches: Batches) -> None:
    """One array, with an entry on each line."""
    separator = "\n"
    sys.stdout.write("[")
    async for batch in batches:
        sys.stdout.write(separator + ",\n".join(map(quoted, batch)))
        separator = ",\n"
    sys.stdout.write("\n]\n")


async def write_csv(batches: Batches) -> None:
    _write_lines([",".join([*FIELDS, "writes"])])
    async for batch in batches:
        *columns, writes = zip(*(entry.values() for entry in batch), strict=True)
        cells = map(_cells, [*columns, [to_json(each) for each in writes]])
        _write_lines(map(",".join, zip(*cells, strict=True)))


def _cells(column: Sequence[str | bool | None]) -> Iterator[str]:
    """Most values repeat, and the `csv` module would go through their characters every time."""
    spelt = {value: _cell(value) for value in set(column)}
    return map(spelt.__getitem__, column)


def _cell(value: str | bool | None) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula. `printable` leaves no line break."""
    text = "" if value is None else printable(value if isinstance(value, str) else to_json(value))
    if text.lstrip().startswith(_FORMULA_STARTS):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if '"' in text or "," in text else text


WRITERS = {"text": write_text, "json": write_json, "csv": write_csv}
