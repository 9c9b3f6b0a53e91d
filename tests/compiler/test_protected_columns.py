"""Stored sensitive values stay in the database, and steps never write what only the server may."""

import pytest

from support.manifests import ORDER, action, codes_in

SHIP = "steps: [{type: UPDATE_FIELD, set: {status: shipped}}]"
OTHERS = "let: {others: {all: shop/order, where: {status: record.status}}}\n"


def codes_of(project, body):
    return codes_in(project.write(ORDER + "---\n" + action(body)))


@pytest.mark.parametrize(
    "expression",
    [
        "record.phone",
        "record['phone']",
        "record.card.digits",
        "string(size(record.phone))",
        "record.phone == '1' ? 'a' : 'b'",
        "has(record.phone) ? 'a' : 'b'",
        "[record][0].phone",
        "{'row': record}.row.phone",
        "{1: record}[1].phone",
        "(true ? record : others[0]).phone",
        "(true ? record.card : {'digits': ''}).digits",
        "others.map(o, o.phone).join(',')",
        "others.sortBy(o, o.phone)[0].city",
        "others.filter(o, o.phone == '1')[0].city",
        "(others + [record]).slice(0, 1)[0].phone",
        "string(others.distinct().size())",
        "record == others[0] ? 'a' : 'b'",
        "record in others ? 'a' : 'b'",
    ],
)
@pytest.mark.parametrize(
    "place",
    [
        'summary: "VALUE"\n' + SHIP,
        'steps: [{type: UPDATE_FIELD, compute: {city: "VALUE"}}]',
        'steps: [{type: CREATE_RECORD, forEach: "[VALUE]", compute: {city: item}}]',
    ],
    ids=["summary", "compute", "forEach"],
)
def test_a_value_that_depends_on_a_sensitive_one_is_refused(project, place, expression):
    assert codes_of(project, OTHERS + place.replace("VALUE", expression)) == ["sensitive"]


@pytest.mark.parametrize(
    "expression",
    [
        "record",
        "[record]",
        "{'row': record}",
        "string(record)",
        "dyn(record)",
        "dyn(record).phone",
        "dyn([record])[0].phone",
        "[record, 1][0]",
        "[record, 1][0].phone",
        "{'a': record, 'b': 1}['a' + ''].phone",
        "(true ? record : dyn(1)).phone",
        "([] + [record])[0].phone",
        "'%s'.format([record])",
        "record['pho' + 'ne']",
        "record.map(k, k)",
        "record.card",
    ],
)
def test_a_row_cannot_be_smuggled_whole(project, expression):
    codes = codes_of(project, f'steps: [{{type: UPDATE_FIELD, compute: {{extra: "{expression}"}}}}]')
    assert codes
    assert "yaml-syntax" not in codes


@pytest.mark.parametrize(
    "body",
    [
        SHIP + "\nreturns: [phone]",
        "steps: [{type: UPDATE_FIELD, set: {city: a}, show: [phone]}]",
        "steps: [{type: CREATE_RECORD, set: {city: a}, returns: [phone]}]",
        "steps: [{type: UPDATE_FIELD, add: {total: size(record.phone)}}]",
        "let: {a: record.phone, b: a}\nsummary: b\n" + SHIP,
        "let: {twin: {one: shop/order, where: {city: record.phone}}}\nsummary: twin.city\n" + SHIP,
        "let: {owner: {one: shop/order, where: {phone: record.city}}}\nsummary: owner.city\n" + SHIP,
        "let: {twin: {one: shop/order, where: {id: int(record.phone)}}}\n"
        "steps: [{type: UPDATE_FIELD, target: twin, set: {phone: a}}]",
        "steps: [{type: CREATE_RECORD, forEach: lists.range(9), when: item == int(record.phone), compute: {id: item}}]",
    ],
)
def test_the_other_ways_out_are_closed(project, body):
    assert codes_of(project, body) == ["sensitive"]


@pytest.mark.parametrize(
    "body",
    [
        "allowedFields: [phone]\nsteps: [{type: UPDATE_FIELD, copy: all}]",
        "steps: [{type: CREATE_RECORD, compute: {phone: record.card.digits}}]",
        "allowedFields: [phone]\nrequiredFields: all\nrequire: [{that: args.phone == record.phone}]\n" + SHIP,
        "steps: [{type: UPDATE_FIELD, when: record.phone != '', set: {phone: ''}}]",
        OTHERS + "summary: others[0].city\n" + SHIP,
    ],
)
def test_a_sensitive_field_can_be_written_copied_and_checked(project, body):
    assert codes_of(project, body) == []


@pytest.mark.parametrize("column", ["tenant_id", "TENANT_ID", "org_id", "create_by"])
@pytest.mark.parametrize(
    "body",
    [
        "allowedFields: [alias]\nsteps: [{type: UPDATE_FIELD, copy: all}]",
        "allowedFields: [alias]\nsteps: [{type: CREATE_RECORD, copy: [alias]}]",
        "steps: [{type: CREATE_RECORD, set: {alias: 1}}]",
        "steps: [{type: UPDATE_FIELD, target: record, compute: {alias: 1}}]",
        "steps: [{type: UPDATE_FIELD, add: {alias: 1}}]",
        "steps: [{type: CREATE_RECORD, name: new, set: {id: 1}}, {type: UPDATE_FIELD, link: {alias: new}}]",
    ],
)
def test_no_step_writes_a_column_of_the_server(project, column, body):
    project.write(f"{ORDER}  alias: {{type: integer, column: {column}}}\n---\n{action(body)}")
    assert codes_in(project) == ["unwritable"]


@pytest.mark.parametrize("column", ["tenant_id", "org_id", "create_by", "id"])
def test_a_second_object_over_the_table_is_no_way_around(project, column):
    second = f"""\
kind: Object
name: shop/raw
table: orders
key: [number]
tenant: {{fixed: acme}}
fields: {{number: {{type: integer}}, alias: {{type: integer, column: {column}}}}}
"""
    write = action("steps: [{type: UPDATE_FIELD, set: {alias: 1}}]").replace("shop/order", "shop/raw")
    assert codes_in(project.write("---\n".join([ORDER, second, write]))) == ["unwritable"]
