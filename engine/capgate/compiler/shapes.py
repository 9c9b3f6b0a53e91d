"""From nodes to documents. A part with the wrong shape is reported and cut out, so that the rest is still checked."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import API_VERSION, Document
from capgate.compiler.kinds import KINDS
from capgate.compiler.sources import Node, Text, YamlList, YamlMap, placed
from capgate.compiler.yaml_reader import QUOTE_IT
from capgate.text import closest, listed, suggestion, ticked

D = TypeVar("D", bound=Document)

# Nothing else depends on these, so a stand-in lets the checks go on. The compile has already failed.
_STAND_INS = {"apiVersion": API_VERSION, "title": "?", "description": "?", "risk": "LOW"}
_EXPECTED = {
    "is_instance_of": "text",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "bool_type": "`true` or `false`",
    "bool_parsing": "`true` or `false`",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_parsing_size": "a smaller number",
}


def document_kind(node: Node, report: Report) -> type[Document] | None:
    kind = node.get("kind") if isinstance(node, YamlMap) else None
    if isinstance(kind, Text) and kind in KINDS:
        return KINDS[kind]
    if isinstance(kind, Text):
        report.unknown("kind", kind, KINDS)
    else:
        help_line = f"start it with `apiVersion: {API_VERSION}` and a `kind`: {listed(KINDS)}"
        report.error("missing-key", node, "this document has no `kind`", help_line)
    _mute_name(node, report)
    return None


def _mute_name(node: object, report: Report) -> None:
    if isinstance(node, Mapping):
        report.muted.update(node[key] for key in ("name", "code") if isinstance(node.get(key), str))


def validate(kind: type[D], node: YamlMap, report: Report, explained: Collection[int] = ()) -> D | None:
    """`explained` holds the IDs of nodes that already have a better diagnostic than their shape would get."""
    first_try = True
    while True:
        unknown: list[tuple[Text, YamlMap, Collection[str]]] = []
        document, errors = None, []
        try:
            document = kind.model_validate(node, context=unknown)
        except ValidationError as failure:
            errors = failure.errors(include_url=False)
        if first_try:
            _report_all(node, errors, unknown, report, explained)
        if document is not None:
            return document
        first_try = False
        if not _cut_out(node, errors, report):
            _mute_name(node, report)
            return None


def _report_all(
    root: YamlMap,
    errors: list[ErrorDetails],
    unknown: list[tuple[Text, YamlMap, Collection[str]]],
    report: Report,
    explained: Collection[int],
) -> None:
    for key, mapping, keys in unknown:
        if id(key) not in explained and id(mapping.get("type")) not in explained:
            likely = closest(key, [name for name in keys if name not in mapping])
            report.muted.add(likely or key)
            help_line = f"did you mean {ticked(likely)}?" if likely else f"the keys here are {listed(keys, 30)}"
            report.error("unknown-key", key, f"unknown key {ticked(key)}{_within(root, mapping)}", help_line)
    for error in errors:
        *_, (_, step, node) = _walk(root, error)
        if id(node) not in explained:
            _report_error(error, step, node, report)


def _within(root: YamlMap, wanted: YamlMap) -> str:
    def paths(node: object, path: str) -> Iterator[str]:
        if node is wanted:
            yield path
        elif isinstance(node, YamlMap):
            for key, value in node.items():
                yield from paths(value, f"{path}.{key}")
        elif isinstance(node, YamlList):
            for index, item in enumerate(node):
                yield from paths(item, f"{path}[{index}]")

    path = next(paths(root, ""), "")
    return f" in {ticked(path[1:], 200)}" if path else ""


def _walk(root: YamlMap, error: ErrorDetails) -> list[tuple[Any, Any, Any]]:
    """Container, step and node for each part of the error's path that exists."""
    trail: list[tuple[Any, Any, Any]] = [(None, "the document", root)]
    for step in error["loc"]:
        container = trail[-1][2]
        if step == "[key]":
            parent, key, _ = trail[-1]
            trail[-1] = (parent, key, parent.key(key))
        elif step in container if isinstance(container, YamlMap) else isinstance(step, int):
            trail.append((container, step, container[step]))
    return trail


def _report_error(error: ErrorDetails, step: str | int, node: Node, report: Report) -> None:
    subject = "this item" if isinstance(step, int) else ticked(step)
    limits = error.get("ctx", {})
    match error["type"]:
        case "missing":
            name = str(error["loc"][-1])
            if name in report.muted:
                return
            value = API_VERSION if name == "apiVersion" else "…"
            report.error("missing-key", node, f"{ticked(name)} is missing", f"add `{name}: {value}`")
        case "literal_error":
            choices = re.findall(r"'([^']*)'", limits["expected"])
            word = node if isinstance(node, Text) else ""
            report.error(
                "bad-value", node, f"{ticked(word) if word else 'this'} is not allowed here", suggestion(word, choices)
            )
        case "too_short":
            if not node:
                report.error("bad-value", node, f"{subject} is empty", "list at least one")
        case "greater_than_equal":
            report.error("bad-value", node, f"{subject} is too small", f"the least is {limits['ge']:,}")
        case "less_than_equal":
            report.error("bad-value", node, f"{subject} is too large", f"the most is {limits['le']:,}")
        case kind:
            expected = _EXPECTED.get(kind, "something else")
            help_line = {"text": QUOTE_IT, "a list": "write a list as `[a, b]`"}.get(expected, f"write {expected}")
            report.error("wrong-type", node, f"{subject} must be {expected}", help_line)


def _cut_out(root: YamlMap, errors: list[ErrorDetails], report: Report) -> bool:
    """Returns whether there is anything left to try."""
    doomed = {}
    for error in errors:
        container, step, node = _walk(root, error)[-1]
        if container is not None:
            doomed[id(container), step] = (container, step, node)
        elif (name := error["loc"][-1]) in _STAND_INS:
            root[placed(str(name), root)] = placed(_STAND_INS[str(name)], root)
        else:
            return False
    for container, step, node in sorted(
        doomed.values(), key=lambda entry: -entry[1] if isinstance(entry[1], int) else 0
    ):
        report.muted.add(str(step))
        _mute_name(node, report)
        del container[step]
    return True
