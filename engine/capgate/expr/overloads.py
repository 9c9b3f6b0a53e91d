"""A function's overloads: the checker picks one by static types, and evaluation by the classes of the values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from capgate.expr.errors import EvaluationError
from capgate.expr.kinds import kind_of_class
from capgate.expr.types import Type


class Overload(NamedTuple):
    parameters: tuple[Type, ...]
    """A receiver comes first. `dyn` takes any value, even null."""
    result: Type
    run: Callable[..., Any]


@dataclass(frozen=True)
class Function:
    name: str
    style: Literal["operator", "global", "method", "either"]
    overloads: tuple[Overload, ...]
    steps: int = 2
    """The cost of a call, whatever its arguments."""
    extra_steps: Callable[..., int] | None = None
    """The cost that depends on the arguments."""
    loops: bool = False
    """Whether a call is reason enough to meter an expression."""

    @cached_property
    def by_classes(self) -> dict[tuple[type, ...], Callable[..., Any]]:
        return _Dispatch(self)


class _Dispatch(dict[tuple[type, ...], Callable[..., Any]]):
    """Finds the overload for some argument classes on first use. Threads that race store the same answer."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def __missing__(self, classes: tuple[type, ...]) -> Callable[..., Any]:
        kinds = list(map(kind_of_class, classes))
        found = next((o.run for o in self.function.overloads if _takes(o.parameters, kinds)), None)
        run = self[classes] = found or _refusal(self.function.name, kinds)
        return run


def _takes(parameters: tuple[Type, ...], kinds: list[Any]) -> bool:
    return len(parameters) == len(kinds) and all(p.kind in (k, "dyn") for p, k in zip(parameters, kinds, strict=True))


def _refusal(name: str, kinds: Iterable[str]) -> Callable[..., Any]:
    message = f"`{name}` cannot be applied to {' and '.join(kinds)}"

    def refuse(*_: object) -> None:
        raise EvaluationError(message)

    return refuse
