"""The audit as text, JSON and CSV, each written an entry at a time."""

import csv
import sys
from collections.abc import AsyncIterable, Iterator

from capgate.store.audit_search import FIELDS
from capgate.text import printable, quoted
from capgate.values.canonical import JsonObject

_FORMULA_STARTS = ("=", "+", "-", "@")


def text_lines(entry: JsonObject) -> Iterator[str]:
    outcome = entry["outcome"]
    if entry["idempotentHit"]:
        outcome += " (repeat, no write)"
    elif entry["rule"] and outcome != "SUCCESS":
        outcome += f" ({entry['rule']})"
    record = "" if entry["recordId"] is None else f" {quoted(entry['recordId'])}"
    who = f"{entry['user'] or '-'} via {entry['client']}"
    yield printable(f"{entry['at'][:19]}Z  {who}  {entry['capability'] or '-'}{record}  {outcome}")
    for write in entry["writes"]:
        history = write["history"]
        fields = [
            f"{name} {quoted(history[name]['old'])} → {quoted(history[name]['new'])}" if name in history else name
            for name in dict.fromkeys([*write["fields"], *history])
        ]
        yield printable(
            f"    {write['operation'].lower()} {write['object']} {quoted(write['recordId'])}: {', '.join(fields)}"
        )


async def write_text(entries: AsyncIterable[JsonObject]) -> None:
    async for entry in entries:
        sys.stdout.writelines(f"{line}\n" for line in text_lines(entry))


async def write_json(entries: AsyncIterable[JsonObject]) -> None:
    """One array, with an entry on each line."""
    separator = "\n"
    sys.stdout.write("[")
    async for entry in entries:
        sys.stdout.write(separator + quoted(entry))
        separator = ",\n"
    sys.stdout.write("\n]\n")


async def write_csv(entries: AsyncIterable[JsonObject]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*FIELDS, "writes"])
    async for entry in entries:
        writer.writerow(map(_cell, entry.values()))


def _cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = "" if value is None else printable(value) if isinstance(value, str) else quoted(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


WRITERS = {"text": write_text, "json": write_json, "csv": write_csv}
