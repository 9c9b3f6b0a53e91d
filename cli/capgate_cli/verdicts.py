"""Printing explanations and test runs."""

from collections.abc import Sequence

import click

from capgate.review.explaining.explain import Explanation
from capgate.review.testing.coverage import Condition
from capgate.review.testing.results import Run
from capgate.text import counted, printable, quoted
from capgate_cli.output import echo_table

_MARKS = {"passed": ("ok", "green"), "failed": ("DENY", "red"), "skipped": ("-", None), "unchecked": ("?", "yellow")}
_SEEN = {(True, True): "both", (True, False): "only true", (False, True): "only false", (False, False): "never"}
_LONGEST_CONDITION = 60


def echo_explanation(explanation: Explanation) -> None:
    for check in explanation.checks:
        mark, colour = _MARKS[check.verdict]
        place = click.style(f"  ({printable(str(check.place))})", dim=True) if check.place else ""
        name = click.style(printable(check.name), bold=True)
        click.echo(f"{click.style(mark.ljust(4), fg=colour, bold=True)}  {name}: {printable(check.detail)}{place}")
        for line in check.evidence():
            click.echo(f"        {line}")
    if error := explanation.error:
        verdict = click.style("Denied", fg="red", bold=True)
        click.echo(f"\n{verdict} with {error.code}. The caller is told: {quoted(error.message)}")
    elif explanation.unchecked:
        verdict = click.style("Allowed so far", fg="yellow", bold=True)
        click.echo(f"\n{verdict}; {counted(explanation.unchecked, 'check')} not made.")
    else:
        click.secho("\nAllowed.", fg="green", bold=True)


def echo_run(run: Run, *, with_coverage: bool) -> None:
    failures = run.failures
    for result in failures:
        title = click.style(printable(f"{result.suite}: {result.case.name}"), bold=True)
        click.echo(f"{click.style('FAIL', fg='red', bold=True)} {title}\n  --> {printable(str(result.case.place))}")
        click.echo("".join(f"  {line}\n" for line in result.lines()))
    if with_coverage:
        _echo_coverage(run.conditions)
    summary = (
        f"{counted(len(run.results), 'case')}: {len(run.results) - len(failures):,} passed, {len(failures):,} failed."
    )
    click.secho(summary, fg="red" if failures else "green", bold=True)


def _echo_coverage(conditions: Sequence[Condition]) -> None:
    if conditions:
        rows = [
            (_SEEN[each.held, each.failed], each.place, each.rule, _cut(f"{each.key}: {each.text}"))
            for each in conditions
        ]
        echo_table(("SEEN", "PLACE", "RULE", "CONDITION"), rows)
        click.echo()
    covered = sum(each.covered for each in conditions)
    click.echo(f"{covered:,} of {counted(len(conditions), 'condition')} seen both to hold and to fail.")


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CONDITION else text[: _LONGEST_CONDITION - 1] + "…"
