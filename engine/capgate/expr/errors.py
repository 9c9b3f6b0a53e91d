"""The ways in which evaluation fails."""


class EvaluationError(Exception):
    """An expression has no value. The message may name parts of the expression, never a run-time value."""


class CostExceeded(EvaluationError):
    """Evaluation was stopped. Unlike other errors, `&&`, `||`, `all` and `exists` do not absorb it."""

    def __init__(self, part: str) -> None:
        super().__init__(part)
        self.part = part

    def __str__(self) -> str:
        return f"`{self.part}` is too costly to evaluate"
