"""From nodes to documents. A part with the wrong shape is reported and cut out, so that the rest is still checked."""

import re
from collections.abc import Collection, Iterator
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from capgate.compiler.diagnostics import ANY_KIND, EVERY_NAME, Report
from capgate.compiler.documents import API_VERSION, Document
from capgate.compiler.kinds import KINDS
from capgate.compiler.sources import Node, Text, YamlList, YamlMap, lose, placed
from capgate.compiler.yaml_reader import QUOTE_IT
from capgate.text import closest, listed, suggestion, ticked
from capgate.values.fields import TypeName

D = TypeVar("D", bound=Document)

# Nothing else depends on these, so a stand-in lets the checks go on. The compile has already failed.
STAND_IN = "(missing)"
_STAND_INS = {"apiVersion": API_VERSION, "risk": "LOW"} | dict.fromkeys(
    ("title", "description", "permission", "table", "tenant"), STAND_IN
)
_NAMING_KEYS = ("name", "code")
# What JSON Schema has and field types lack. None is a misspelling of a keyword that they have.
_UNSUPPORTED_KEYWORDS = frozenset(
    "$ref $defs $schema $id oneOf anyOf allOf not if then else const default format pattern multipleOf uniqueItems "
    "exclusiveMinimum exclusiveMaximum additionalProperties patternProperties prefixItems contains".split()
)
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
        report.error("unknown-kind", kind, f"there is no kind {ticked(kind)}", suggestion(kind, KINDS))
    elif not (isinstance(node, YamlMap) and "kind" in node.lost):
        help_line = f"start it with `apiVersion: {API_VERSION}` and a `kind`: {listed(KINDS)}"
        report.error("missing-key", node, "this document has no `kind`", help_line)
    if isinstance(node, YamlMap):
        _mute_document(ANY_KIND, node, report)
    return None


def _names_of(node: object) -> list[str]:
    """What a mapping calls itself, even under a misspelt key."""
    if not isinstance(node, YamlMap):
        return []
    keys = [key for key in _NAMING_KEYS if key in node] or filter(None, (closest(key, node) for key in _NAMING_KEYS))
    return [node[key] for key in keys if isinstance(node[key], Text)]


def _mute_document(noun: str, node: YamlMap, report: Report) -> None:
    report.mute(noun, _names_of(node))
    if "permission" in node or "permissions" in node:
        report.mute("permission", [EVERY_NAME])
    if "callerAttributes" in node:
        report.mute("attribute", [EVERY_NAME], "callerAttributes")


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
        if first_try and (errors or unknown):
            node.damaged = True
            _report_all(node, errors, unknown, report, explained)
        if document is not None:
            return document
        first_try = False
        if not _cut_out(node, errors):
            _mute_document(str(node.get("kind")).lower(), node, report)
            return None


def _report_all(
    root: YamlMap,
    errors: list[ErrorDetails],
    unknown: list[tuple[Text, YamlMap, Collection[str]]],
    report: Report,
    explained: Collection[int],
) -> None:
    paths = dict(_paths(root, "")) if unknown else {}
    for key, mapping, keys in unknown:
        if id(key) in explained or id(mapping.get("type")) in explained:
            continue
        within = f" in {ticked(path[1:], 200)}" if (path := paths[id(mapping)]) else ""
        if key in _UNSUPPORTED_KEYWORDS and "enum" in keys:
            message, likely = f"the schema keyword {ticked(key)}{within} is not supported", None
        else:
            message = f"unknown key {ticked(key)}{within}"
            likely = closest(key, [name for name in keys if name not in mapping])
        lose(mapping, likely or key)
        help_line = f"did you mean {ticked(likely)}?" if likely else f"the keys here are {listed(keys, 30)}"
        report.error("unknown-key", key, message, help_line)
    for error in errors:
        *_, (_, step, node) = _walk(root, error)
        if id(node) not in explained:
            _report_error(error, step, node, report)


def _paths(node: object, path: str) -> Iterator[tuple[int, str]]:
    """The ID of each mapping, with the way to it."""
    if isinstance(node, YamlMap):
        yield id(node), path
        for key, value in node.items():
            yield from _paths(value, f"{path}.{key[:200]}")
    elif isinstance(node, YamlList):
        for index, item in enumerate(node):
            yield from _paths(item, f"{path}[{index}]")


def _walk(root: YamlMap, error: ErrorDetails) -> list[tuple[Any, Any, Any]]:
    """Container, step and node for each part of the error's path that exists."""
    trail: list[tuple[Any, Any, Any]] = [(None, "", root)]
    for step in error["loc"]:
        container = trail[-1][2]
        if step == "[key]":
            parent, key, _ = trail[-1]
            trail[-1] = (parent, key, parent.key(key))
        elif step in container if isinstance(container, YamlMap) else isinstance(step, int):
            trail.append((container, step, container[step]))
    return trail


def _report_error(error: ErrorDetails, step: str | int, node: Node, report: Report) -> None:
    subject = "this item" if isinstance(step, int) else ticked(step) if step else "this document"
    limits = error.get("ctx", {})
    match error["type"]:
        case "missing":
            name = str(error["loc"][-1])
            if isinstance(node, YamlMap) and name in node.lost:
                return
            value = API_VERSION if name == "apiVersion" else "…"
            at = next(iter(node), node) if isinstance(node, YamlMap) else node
            report.error("missing-key", at, f"{subject} has no {ticked(name)}", f"add `{name}: {value}`")
        case "literal_error":
            choices = re.findall(r"'([^']*)'", limits["expected"])
            word = node if isinstance(node, Text) else ""
            message = f"{subject} cannot be {ticked(word) if isinstance(node, Text) else 'a list or a mapping'}"
            if error["loc"][-1] == "[key]":
                message, word = f"{ticked(word)} cannot be a key here", ""
            report.error("bad-value", node, message, suggestion(word, choices))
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
            if expected == "a mapping":
                is_type = isinstance(node, Text) and node in get_args(TypeName)
                help_line = f"write `{{type: {node}}}`" if is_type else "write it as `key: value` pairs"
            report.error("wrong-type", node, f"{subject} must be {expected}", help_line)


def _cut_out(root: YamlMap, errors: list[ErrorDetails]) -> bool:
    """Returns whether there is anything left to try."""
    doomed = {}
    for error in errors:
        container, step, node = _walk(root, error)[-1]
        if container is not None:
            doomed[id(container), step] = (container, step, node)
        elif (name := error["loc"][-1]) in _STAND_INS:
            root[placed(str(name), root)] = _stand_in(str(name), root)
            lose(root, str(name))
        else:
            return False
    for container, step, node in sorted(
        doomed.values(), key=lambda entry: -entry[1] if isinstance(entry[1], int) else 0
    ):
        lose(container, *([step] if isinstance(step, str) else _names_of(node) or [EVERY_NAME]))
        del container[step]
    return True


def _stand_in(key: str, root: YamlMap) -> Node:
    text = placed(_STAND_INS[key], root)
    if key != "tenant" or root.get("kind") == "User":
        return text
    mapping = YamlMap({placed("fixed", root): text})
    mapping.span = root.span
    return mapping
