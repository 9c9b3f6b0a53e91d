"""How types relate: what fits where, what two types have in common, and what can be compared."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from capgate.expr.equality import NUMBERS
from capgate.expr.types import DECIMAL, DYN, STRING, Choices, Type, list_of, map_of

NOTHING = Type("dyn", name="nothing")
"""The items of `[]`, which fit anywhere because there are none."""
INVALID = Type("dyn", name="invalid")
"""Of a part that has been reported. It fits anywhere, so that one mistake gives one problem."""
PLAIN_JSON = Type("json", name="plain")
"""What may be inside a list or record that is written to a `json` field."""

_MAX_NAMED_FIELDS = 6


def fits_anywhere(t: Type) -> bool:
    return t.kind == "dyn" and bool(t.name)


def is_named(t: Type) -> bool:
    return t.kind == "record" and (bool(t.name) or t.is_row)


def element_of(t: Type) -> Type:
    """The items of a list or the values of a map. Those of a `dyn` are as unknown as it is."""
    return t.element or (t if fits_anywhere(t) else DYN)


def key_of(t: Type) -> Type:
    return t.key or DYN


def inner_types(t: Type) -> Iterator[Type]:
    """A type and all those inside it."""
    pending = [t]
    while pending:
        current = pending.pop()
        yield current
        pending += current.fields.values()
        if current.element:
            pending.append(current.element)


def holds_named(t: Type) -> bool:
    """Whether a type must stay known, because the fields that are read from it have to be."""
    return any(map(is_named, inner_types(t)))


def holds_kind(t: Type, *kinds: str) -> bool:
    return any(inner.kind in kinds for inner in inner_types(t))


def type_name(t: Type) -> str:
    if t.kind == "list":
        return "list" if fits_anywhere(element_of(t)) else f"list({type_name(element_of(t))})"
    if t.kind == "map":
        return "map" if fits_anywhere(element_of(t)) else f"map({type_name(key_of(t))}, {type_name(element_of(t))})"
    if t.kind != "record":
        return t.kind
    if t.name:
        return t.name
    fields = [f"{name}: {type_name(field)}" for name, field in list(t.fields.items())[:_MAX_NAMED_FIELDS]]
    return "{" + ", ".join(fields) + (", …}" if len(t.fields) > _MAX_NAMED_FIELDS else "}")


def assignable(source: Type, target: Type) -> bool:
    """Whether a value may go where `target` is due. Null, absent fields and choices are checked at run time."""
    if fits_anywhere(source) or target == INVALID:
        return True
    if target.kind == "dyn":
        return not holds_named(source)
    if target.kind == "json":
        return (source.kind == "json" and target != PLAIN_JSON) or _is_plain_json(source)
    match source.kind, target.kind:
        case "null", _:
            return target.nullable
        case "dyn", _:
            return not holds_kind(target, "record", "json")
        case "list", "list":
            return assignable(element_of(source), element_of(target))
        case "map", "map":
            return assignable(key_of(source), key_of(target)) and assignable(element_of(source), element_of(target))
        case "record", "map":
            values_fit = all(assignable(field, element_of(target)) for field in source.fields.values())
            return not is_named(source) and assignable(STRING, key_of(target)) and values_fit
        case "map", "record":
            return source.element == NOTHING and not target.is_row and target.optional >= target.fields.keys()
        case "record", "record":
            return _record_fits(source, target)
    return source.kind == target.kind or (source.kind, target.kind) == ("int", "decimal")


def _record_fits(source: Type, target: Type) -> bool:
    if source.is_row or target.is_row:
        return source.is_row == target.is_row and source.name == target.name
    if not target.fields.keys() - target.optional <= source.fields.keys() <= target.fields.keys():
        return False
    return all(assignable(field, target.fields[name]) for name, field in source.fields.items())


def _is_plain_json(t: Type) -> bool:
    return all(
        fits_anywhere(inner)
        or inner == PLAIN_JSON
        or inner.kind in ("string", "int", "double", "bool", "null", "list")
        or (inner.kind == "record" and not inner.is_row)
        or (inner.kind == "map" and (key_of(inner).kind == "string" or fits_anywhere(key_of(inner))))
        for inner in inner_types(t)
    )


def join_all(types: Iterable[Type], int_with_double: Type | None = None) -> Type | None:
    joined: Type | None = NOTHING
    for t in types:
        joined = joined and join(joined, t, int_with_double)
    return joined


def join(a: Type, b: Type, int_with_double: Type | None = None) -> Type | None:
    """The type that holds the values of both, provided that number literals can be steered to it."""
    if INVALID in (a, b):
        return INVALID
    if a is b or NOTHING in (a, b):
        return b if a == NOTHING else a
    if "null" in (a.kind, b.kind):
        return replace(b if a.kind == "null" else a, nullable=True)
    joined = _join_values(a, b, int_with_double)
    return joined and replace(joined, nullable=a.nullable or b.nullable)


def _join_values(a: Type, b: Type, int_with_double: Type | None) -> Type | None:
    def inner(x: Type, y: Type) -> Type | None:
        return join(x, y, int_with_double) or as_dyn(x, y)

    kinds = {a.kind, b.kind}
    if "dyn" in kinds:
        return as_dyn(a, b)
    if kinds == {"int", "double"}:
        return int_with_double
    if kinds in ({"decimal", "int"}, {"decimal", "double"}):
        return DECIMAL
    if kinds == {"list"}:
        element = inner(element_of(a), element_of(b))
        return element and list_of(element)
    if kinds == {"record"}:
        if (a.is_row or b.is_row) and (a.is_row, a.name) != (b.is_row, b.name):
            return None
        fields = {**a.fields, **b.fields}
        for name in a.fields.keys() & b.fields.keys():
            if (field := inner(a.fields[name], b.fields[name])) is None:
                return None
            fields[name] = field
        optional = a.optional | b.optional | (a.fields.keys() ^ b.fields.keys())
        name = a.name if a.name == b.name else ""
        return replace(a, fields=fields, optional=optional, needs_has=a.needs_has or b.needs_has, name=name)
    if kinds <= {"record", "map"}:
        for record, other in ((a, b), (b, a)):
            if record.kind == "record" and other.element == NOTHING and not record.is_row:
                return replace(record, optional=frozenset(record.fields))
        first, second = as_map(a), as_map(b)
        if first is None or second is None:
            return None
        key, element = join(key_of(first), key_of(second)) or DYN, inner(element_of(first), element_of(second))
        return element and map_of(key, element)
    return replace(a, choices=_either(a.choices, b.choices)) if len(kinds) == 1 else None


def _either(a: Choices | None, b: Choices | None) -> Choices | None:
    return Choices(a.noun, a.values | b.values) if a and b and a.noun == b.noun else None


def as_dyn(*types: Type) -> Type | None:
    return None if any(map(holds_named, types)) else DYN


def as_map(t: Type) -> Type | None:
    """A map, or a record written as a map literal seen as one."""
    if t.kind == "map":
        return t
    if t.kind != "record" or is_named(t):
        return None
    element = join_all(t.fields.values())
    # Without a conversion of the values, their common type must be one that they already have.
    if element is None or not all(same_layout(field, element) for field in t.fields.values()):
        element = as_dyn(t)
    return element and replace(map_of(STRING, element), nullable=t.nullable)


def same_layout(source: Type, target: Type) -> bool:
    """Whether a value of `source` is already a value of `target`, with every named record still known by name."""
    if fits_anywhere(source) or source.kind == "null":
        return True
    if target.kind == "dyn":
        return not holds_named(source)
    if source.kind != target.kind or source.name != target.name:
        return False
    if source.element and not same_layout(source.element, element_of(target)):
        return False
    return all(name in target.fields and same_layout(t, target.fields[name]) for name, t in source.fields.items())


def comparable(a: Type, b: Type) -> bool:
    """Whether values of the two types could ever be equal."""
    kinds = {a.kind, b.kind}
    if kinds & {"dyn", "null"}:
        return True
    if kinds <= NUMBERS:
        return kinds != {"decimal", "double"}
    if kinds == {"list"}:
        return comparable(element_of(a), element_of(b))
    if not kinds <= {"record", "map"}:
        return len(kinds) == 1
    first, second = as_map(a), as_map(b)
    if first and second:
        return comparable(key_of(first), key_of(second)) and comparable(element_of(first), element_of(second))
    if a.is_row or b.is_row:
        return (a.is_row, a.name) == (b.is_row, b.name)
    if "map" in kinds:
        return NOTHING in (a.element, b.element)
    nested = a.fields.keys() <= b.fields.keys() or b.fields.keys() <= a.fields.keys()
    return nested and all(comparable(a.fields[name], b.fields[name]) for name in a.fields.keys() & b.fields.keys())
