"""The cases of google/cel-spec that need no protobuf. Run with `-s` to see the figure."""

import base64
import json
import math

import pytest

from capgate.compiler.cel import InvalidExpression, check
from capgate.compiler.cel.checker import check_node
from capgate.compiler.cel.context import Context, Findings
from capgate.compiler.cel.parser import parse
from capgate.expr import EvaluationError, evaluator
from capgate.expr.kinds import UInt, from_key, kind_of, make_map
from capgate.expr.types import NULL, Type, list_of, map_of
from support import public_data

REFUSED = object()


@pytest.fixture(scope="module")
def cases():
    text = public_data("cel-spec/cases.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.split("\n") if line]


def read_type(declared):
    if "primitive" in declared:
        return Type(declared["primitive"].lower().removesuffix("64"))
    if "listType" in declared:
        return list_of(read_type(declared["listType"]["elemType"]))
    if "mapType" in declared:
        return map_of(read_type(declared["mapType"]["keyType"]), read_type(declared["mapType"]["valueType"]))
    return NULL


def read_value(value):
    ((tag, content),) = value.items()
    if tag == "listValue":
        return [read_value(item) for item in content.get("values", [])]
    if tag == "mapValue":
        return make_map((read_value(entry["key"]), read_value(entry["value"])) for entry in content.get("entries", []))
    readers = {"int64Value": int, "uint64Value": UInt, "doubleValue": float, "bytesValue": base64.b64decode}
    return readers[tag](content) if tag in readers else content


def strictly(value):
    """A form in which values are equal only if their types are too."""
    kind = kind_of(value)
    if kind == "list":
        return [strictly(item) for item in value]
    if kind == "map":
        return {strictly(from_key(key)): strictly(item) for key, item in value.items()}
    return kind, "NaN" if kind == "double" and math.isnan(value) else repr(value)


def outcome(case):
    scope = {entry["name"]: read_type(entry["ident"]["type"]) for entry in case.get("typeEnv", [])}
    env = {name: read_value(bound["value"]) for name, bound in case.get("bindings", {}).items()}
    try:
        if case.get("disableCheck"):
            # The checker builds a tree even as it reports problems; the parts that it refuses fail when evaluated.
            tree = Context(check_node, scope, Findings(), frozenset()).check(parse(case["expr"])).tree
        else:
            tree = check(case["expr"], scope).expression.tree
        return strictly(evaluator(json.loads(json.dumps(tree)))(env))
    except (InvalidExpression, EvaluationError):
        return REFUSED


def is_doubtful(case):
    """Two bytes literals whose expected value has a backslash that their source lacks."""
    return case["expr"] in ('b""" ? " \' ` """', "b''' ? \" ' ` '''")


def test_no_case_gives_a_wrong_value_and_few_are_refused(cases):
    wrong, refused = [], []
    for case in cases:
        expected = strictly(read_value(case["value"])) if "value" in case else REFUSED
        if (found := outcome(case)) != expected:
            (refused if found is REFUSED else wrong).append(case)
    passed = len(cases) - len(wrong) - len(refused)
    print(f"\n{passed} of {len(cases)} pass; refused: {[case['expr'] for case in refused]}")
    assert [case["expr"] for case in wrong if not is_doubtful(case)] == []
    assert passed >= 1040


def test_canonical_text_parses_back_to_the_same_expression(cases):
    printed = 0
    for case in cases:
        try:
            text = check(case["expr"], {}).expression.text
        except InvalidExpression:
            continue
        assert parse(text) == parse(case["expr"])
        assert check(text, {}).expression.text == text
        printed += 1
    assert printed > 900
