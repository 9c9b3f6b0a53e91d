"""What is wrong with an expression, and where."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    code: str
    message: str
    start: int
    end: int
    """Character offsets into the source."""
    help: str | None = None
    owner: str | None = None
    """The name of the record that lacks an unknown field."""


class InvalidExpression(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "; ".join(problem.message for problem in self.problems)


def syntax_error(message: str, start: int, end: int, help: str | None = None) -> InvalidExpression:
    return InvalidExpression(Problem("cel-syntax", message, start, end, help))
