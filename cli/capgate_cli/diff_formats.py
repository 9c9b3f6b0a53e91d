"""Printing a change in access, for a terminal, a pull request or a program."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

import click

from capgate.review.diff.changes import Change, Effect
from capgate.review.diff.review import Review
from capgate.text import counted, printable, quoted, ticked

_EFFECTS: dict[Effect, tuple[str, str]] = {
    "widens": ("Widens access", "red"),
    "narrows": ("Narrows access", "green"),
    "neutral": ("Other changes", "cyan"),
}
_TICKED = re.compile(r"`([^`]+)`")
_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*_\[\]<>&|~#!$]")


class _Section(NamedTuple):
    heading: str
    colour: str
    changes: list[Change]


def _sections(review: Review) -> Iterator[_Section]:
    if review.lock_faults:
        yield _Section("Breaks the lock", "red", [Change("widens", each.message) for each in review.lock_faults])
    for effect, (heading, colour) in _EFFECTS.items():
        if changes := [each for each in review.changes if each.effect == effect]:
            yield _Section(heading, colour, changes)


def _evidence(change: Change) -> list[tuple[str, str]]:
    if change.before is None and change.after is None:
        return []
    return [
        (side, "(none)" if value is None else printable(value) if isinstance(value, str) else quoted(value))
        for side, value in (("before:", change.before), ("after: ", change.after))
    ]


def _verdict(review: Review) -> str:
    against = f"{ticked(review.against, 200)} ({review.commit[:7]})"
    widening, narrowing = (sum(each.effect == effect for each in review.changes) for effect in ("widens", "narrows"))
    if review.errors:
        verdict = f"The project has {counted(len(review.errors), 'error')}, so it cannot be compared with {against}."
    elif widening or narrowing:
        verdict = f"{counted(widening, 'widening')} and {counted(narrowing, 'narrowing')} against {against}."
    else:
        verdict = f"No change in access against {against}."
    if review.lock_faults:
        verdict += " A published version must stay in the lock as it is: restore its entry, and publish a new version."
    return verdict


def echo_review(review: Review) -> None:
    for heading, colour, changes in _sections(review):
        click.secho(heading, fg=colour, bold=True)
        for change in changes:
            # Names read well enough without their backticks here; Markdown needs them.
            lines = [
                printable(_TICKED.sub(r"\1", change.message)),
                *(f"    {' '.join(each)}" for each in _evidence(change)),
            ]
            click.echo("\n".join(f"  {line}" for line in lines))
        click.echo()
    click.echo(_verdict(review))


def _code_span(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _inline(message: str) -> str:
    """Users' words are in backticks. One that holds a backtick would end its span, so then the line is one span."""
    message = printable(message)
    outside = _TICKED.sub(" ", message)
    return message if _is_ours(outside) and "``" not in message else _code_span(message)


def _is_ours(text: str) -> bool:
    return not _MARKDOWN_PUNCTUATION.search(text) and not re.search(r"@|:/|www\.|:\w", text)


def review_as_markdown(review: Review) -> str:
    lines = ["## Change in access", "", _inline(_verdict(review))]
    for heading, _, changes in _sections(review):
        lines += ["", f"### {heading}", ""]
        for change in changes:
            lines.append(f"- {_inline(change.message)}")
            lines += (f"  - {side.strip()} {_code_span(text)}" for side, text in _evidence(change))
    if review.errors:
        lines += ["", "### Errors", ""]
        lines += (f"- {_code_span(printable(f'{each.file}:{each.line}: {each.message}'))}" for each in review.errors)
    return "\n".join(lines)


def review_as_json(review: Review) -> dict[str, object]:
    return {
        "against": review.against,
        "commit": review.commit,
        "widens": review.widens,
        "lock": [asdict(each) for each in review.lock_faults],
        "errors": [
            {"file": each.file, "line": each.line, "code": each.code, "message": each.message} for each in review.errors
        ],
        "changes": [asdict(each) for each in review.changes],
    }
