"""From YAML text to nodes. It works on parser events, which alone show a bare `!`, and it resolves no scalar."""

from functools import partial
from typing import Any

import yaml

from capgate.compiler.diagnostics import Report
from capgate.compiler.sources import Node, Source, Span, Text, YamlList, YamlMap, lose
from capgate.text import printable, ticked

MAX_DEPTH = 64
MAX_ALIASED_NODES = 100_000
"""In one file, and one more for each of its characters. Long text counts as several."""
_CHARACTERS_PER_NODE = 32

QUOTE_IT = 'quote the whole value, as in `that: "…"`, so that YAML reads it as text'

_new_span = partial(tuple.__new__, Span)  # Spares every node a call in Python.


class _Refused(Exception):
    """The rest of the file is not worth reading."""


def read_documents(source: Source, report: Report) -> tuple[list[Node], bool]:
    """The documents that are not empty, and whether the file was read to its end."""
    documents: list[Node] = []
    try:
        parser = yaml.CBaseLoader(source.text)
        reader = _Reader(parser, source, report)
        while (event := parser.get_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent) and (node := reader.document()) != "":
                documents.append(node)
    except yaml.MarkedYAMLError as error:
        _report_syntax(error, source, report)
    except yaml.reader.ReaderError as error:
        before = Source(source.path, source.text.encode()[: error.position].decode(errors="ignore")).lines
        at = Span(source, len(before) - 1, len(before[-1]), len(before) - 1, len(before[-1]) + 1)
        report.error("yaml-syntax", at, "YAML does not allow this character", "delete it, and save the file as UTF-8")
    except _Refused:
        pass
    else:
        return documents, True
    return documents, False


def _report_syntax(error: yaml.MarkedYAMLError, source: Source, report: Report) -> None:
    unclosed = "quoted scalar" in (error.context or "") or "simple key" in (error.context or "")
    mark: Any = error.context_mark if unclosed else error.problem_mark
    at = Span(source, mark.line, mark.column, mark.line, mark.column + 1)
    line = source.line(mark.line)
    if "\t" in line[: mark.column + 1]:
        help_line = "indent with spaces, not tabs"
    elif "\xa0" in line + source.line(max(0, mark.line - 1)):
        help_line = "this line or the one above has a no-break space (U+00A0); type an ordinary space instead"
    elif line.startswith("```"):
        help_line = "remove the Markdown fence"
    elif not unclosed and line[: mark.column].strip(" -"):
        help_line = QUOTE_IT
    else:
        help_line = "check the indentation, and that each quote and bracket is closed"
    message = " ".join(filter(None, [error.problem, error.context]))
    report.error("yaml-syntax", at, f"this is not valid YAML: {printable(message)}", help_line)


class _Reader:
    def __init__(self, parser: Any, source: Source, report: Report) -> None:
        self._next_event = parser.get_event
        self._source = source
        self._report = report
        self._anchors: dict[str, Node] = {}
        self._tagged: set[Span] = set()
        self._alias_allowance = MAX_ALIASED_NODES + len(source.text)

    def document(self) -> Node:
        self._anchors.clear()
        errors = self._report.error_count
        node = self.node(self._next_event(), 0)
        if isinstance(node, YamlMap) and self._report.error_count > errors:
            node.damaged = True
        return node

    def node(self, event: Any, depth: int) -> Node:
        start, end = event.start_mark, event.end_mark
        span = _new_span((self._source, start.line, start.column, end.line, end.column))
        node: Node
        if type(event) is yaml.ScalarEvent:
            node = Text(event.value)
            node.style = event.style or ""
        elif type(event) is yaml.AliasEvent:
            return self._alias(str(event.anchor), span, depth)
        elif depth >= MAX_DEPTH:
            raise self._refuse("too-deep", span, f"this is nested more than {MAX_DEPTH} levels deep", "flatten it")
        elif type(event) is yaml.MappingStartEvent:
            node = self._mapping(bool(event.flow_style), depth)
        else:
            node = self._sequence(depth)
        node.span = span
        if event.tag is not None:
            self._report.error("yaml-tag", span, "YAML reads `!` as a tag, and would drop it", QUOTE_IT)
            self._tagged.add(span)
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _sequence(self, depth: int) -> YamlList:
        items = YamlList()
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.append(self.node(event, depth + 1))
        return items

    def _mapping(self, in_braces: bool, depth: int) -> YamlMap:
        mapping = YamlMap()
        merged: list[YamlMap] = []
        keys: dict[str, Text] = {}
        next_event, node, depth = self._next_event, self.node, depth + 1
        while type(event := next_event()) is not yaml.MappingEndEvent:
            key, value = node(event, depth), node(next_event(), depth)
            if not isinstance(key, Text):
                self._report.error("wrong-type", key, "a key must be text", QUOTE_IT)
            elif key == "<<" and not key.style:
                merged += self._merged(value)
            elif key in keys:
                self._report.duplicate("the key", key, key, keys[key])
            elif self._tagged and isinstance(value, Text) and value.span in self._tagged:
                lose(mapping, key)
            elif not value and isinstance(value, Text) and not value.style:
                self._report_no_value(key, mapping, in_braces)
            else:
                mapping[key] = value
                keys[key] = key
        for other in merged:
            mapping.update({key: value for key, value in other.items() if key not in mapping})
            lose(mapping, *other.lost)
        return mapping

    def _report_no_value(self, key: Text, mapping: YamlMap, in_braces: bool) -> None:
        after = key.span.rest_of_line.lstrip()
        if in_braces and not after.startswith(":"):
            help_line = f"inside braces a comma ends a value; {QUOTE_IT}"
            if mapping:
                lose(mapping, mapping.popitem()[0])
        elif after.lstrip(": \t").startswith("#"):
            help_line = f"`#` starts a comment; {QUOTE_IT}"
        else:
            help_line = "give it a value, such as `[]` for an empty list, or remove the key"
        lose(mapping, key)
        self._report.error("no-value", key, f"{ticked(key)} has no value", help_line)

    def _merged(self, value: Node) -> list[YamlMap]:
        parts = value if isinstance(value, YamlList) else [value]
        mappings = [part for part in parts if isinstance(part, YamlMap)]
        if len(mappings) < len(parts):
            self._report.error("wrong-type", value, "`<<` merges mappings only", "give it an alias of a mapping")
        return mappings

    def _alias(self, anchor: str, span: Span, depth: int) -> Node:
        if anchor not in self._anchors:
            help_line = f"define it with `&{anchor}` earlier in this document or, if it is text, quote it"
            raise self._refuse("unknown-anchor", span, f"there is no anchor {ticked(anchor)}", help_line)
        return self._copy(self._anchors[anchor], span, depth)

    def _copy(self, node: Node, alias: Span, depth: int) -> Node:
        texts = [node] if isinstance(node, Text) else node if isinstance(node, YamlMap) else ()
        self._alias_allowance -= 1 + sum(map(len, texts)) // _CHARACTERS_PER_NODE
        if self._alias_allowance < 0:
            message = f"aliases add more than {MAX_ALIASED_NODES:,} values to this file"
            raise self._refuse("too-large", alias, message, "use fewer aliases inside aliases")
        if depth > MAX_DEPTH:
            raise self._refuse("too-deep", alias, f"this is nested more than {MAX_DEPTH} levels deep", "flatten it")
        if isinstance(node, Text):
            return node
        copy: YamlMap | YamlList
        if isinstance(node, YamlMap):
            copy = YamlMap({key: self._copy(value, alias, depth + 1) for key, value in node.items()})
        else:
            copy = YamlList(self._copy(item, alias, depth + 1) for item in node)
        copy.span = node.span
        if node.lost:
            lose(copy, *node.lost)
        return copy

    def _refuse(self, code: str, at: Span, message: str, help_line: str) -> _Refused:
        self._report.error(code, at, message, help_line)
        return _Refused()
