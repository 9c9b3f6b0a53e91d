"""Which facts about the caller and the capability an expression can tell apart."""

from collections.abc import Iterable, Iterator

from capgate.expr import Tree
from capgate.expr.tree import children

Path = tuple[str, ...]
"""Such as ("caller", "attributes", "region"). A path stands for everything below it."""


def mentioned_paths(tree: Tree) -> Iterator[Path]:
    """A test for one role or permission gives a path that ends in its name."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if path := membership_test(node) or _path(node):
            yield path
        elif node[0] == "has" and (path := _path(node[1])):
            yield (*path, node[2])
        else:
            pending.extend(children(node))


def membership_test(tree: Tree) -> Path:
    """The path of `'name' in caller.roles` or `'name' in caller.permissions`, which cannot fail; else empty."""
    match tree:
        case ["call", "in", ["const", str(name)], ["field", ["var", "caller"], "roles" | "permissions" as among]]:
            return ("caller", among, name)
    return ()


def _path(tree: Tree) -> Path:
    match tree:
        case ["var", "caller" | "capability" as name]:
            return (name,)
        case ["field", operand, str(name)] if path := _path(operand):
            return (*path, name)
    return ()


def overlap(one: Path, other: Path) -> bool:
    return one[: len(other)] == other[: len(one)]


def mentions(paths: Iterable[Path], *path: str) -> bool:
    return any(overlap(each, path) for each in paths)
