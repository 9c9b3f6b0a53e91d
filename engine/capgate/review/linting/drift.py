"""Holding Objects to a database: the drift that stops `serve`, and what would make calls fail or crawl."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import LookupDoc, ObjectDoc
from capgate.compiler.project import Project
from capgate.compiler.sources import Node, Text
from capgate.review.linting.owners import check_owners
from capgate.review.linting.references import ForeignKeys
from capgate.review.linting.steps import PlacedStep, placed_steps
from capgate.snapshot.model import ObjectModel
from capgate.store.binding import BoundTable, Drift, bind
from capgate.store.database import DatabaseError
from capgate.store.reflection import ColumnFacts, TableFacts, UnreadableTable, open_catalog
from capgate.text import listed, suggestion, ticked


async def check_database(
    project: Project, url: str, track: Callable[[Sequence[str]], Iterable[str]] = iter
) -> ForeignKeys:
    """Drafts count as published, so that drift shows before they are. Returns the foreign keys that it saw."""
    report = project.report
    steps = list(placed_steps(project))
    written = {(placed.model.name, field) for placed in steps for field in placed.step.written}
    written_objects = {name for name, _ in written}
    tables: dict[str, TableFacts] = {}
    bound_tables: list[BoundTable] = []
    async with open_catalog(url) as catalog:
        for name in track(list(project.objects)):
            model, doc = project.objects[name], project.object_docs[name]
            try:
                bound, drift = await bind(catalog.database, {name: model}, written_objects)
                table = await catalog.table(model.schema, model.table) if bound else None
            except (UnreadableTable, DatabaseError) as error:
                report.error("drift", doc.table, str(error), "check that this database user can read the table")
                continue
            missing = None if bound else suggestion(model.table, await catalog.names(model.schema))
            for each in drift:
                help_line = each.help or missing or "change the Object or the table: `capgate serve` refuses this"
                report.error("drift", _place(doc, each), each.message, help_line)
            if table is not None:
                tables[name] = table
                bound_tables += bound.values()
                _check_key(model, doc, table, report)
                _check_fields(model, doc, table, {each.column for each in drift}, written, report)
        default_schema = catalog.default_schema
    check_owners(project, bound_tables, tables)
    for placed in steps:
        if placed.model.name in tables:
            _check_step(placed, tables[placed.model.name], report)
    for at, name, fields in _lookups(project):
        if name in tables:
            _check_index(project.objects[name], tables[name], fields, at, report)
    return _foreign_keys(project, tables, default_schema)


def _place(doc: ObjectDoc, drift: Drift) -> Node:
    columns = [field.column or name for name, field in doc.fields.items()]
    managed = [doc.tenant.column, doc.org and doc.org.column, *(doc.stamps.columns().values() if doc.stamps else ())]
    return next((each for each in (*columns, *managed) if isinstance(each, Text) and each == drift.column), doc.table)


def _folded(columns: Iterable[str | None]) -> set[str]:
    return {name.lower() for name in columns if name}


def _check_key(model: ObjectModel, doc: ObjectDoc, table: TableFacts, report: Report) -> None:
    known = _folded([model.tenant_column, *(model.fields[name].column for name in model.key)])
    if model.key and not table.is_view and not any(_folded(unique) <= known for unique in table.unique):
        message = f"nothing in {ticked(table.name)} keeps the key {listed(model.key)} unique"
        remedy = f"use the primary key ({listed(table.primary_key)}), or add" if table.primary_key else "add"
        help_line = f"a call fails when a key matches two rows; {remedy} a unique index"
        report.warning("key-not-unique", doc.key_at("key"), message, help_line)


def _check_fields(
    model: ObjectModel,
    doc: ObjectDoc,
    table: TableFacts,
    drifted: Collection[str | None],
    written: Collection[tuple[str, str]],
    report: Report,
) -> None:
    for name, field_doc in doc.fields.items():
        field = model.fields[name]
        column = table.column(field.column)
        if column is None or field.column in drifted:
            continue
        is_written = (model.name, name) in written
        # A view's columns all claim to be nullable.
        if column.nullable and not field.kind.nullable and not table.is_view:
            remedy = "make the column NOT NULL" if name in model.key else "add `nullable: true`, or make it NOT NULL"
            message = f"the column {ticked(column.name)} can be NULL, but its field cannot"
            report.warning("nullable-column", name, message, f"a call fails on a row that holds NULL; {remedy}")
        if field.kind.nullable and not column.nullable and is_written:
            message = f"{ticked(name)} is nullable, but its column is NOT NULL"
            help_line = "the database would refuse a null after a person confirmed it; remove `nullable`"
            report.warning("wider-than-column", field_doc.at("nullable"), message, help_line)
        for keyword, limit in _exceeded_limits(model, name, column, is_written):
            message = f"{ticked(name)} allows more than its column, which is {ticked(column.declared)}"
            report.warning(
                "wider-than-column", field_doc.origin.get(keyword, name), message, f"set `{keyword}` {limit}"
            )


def _exceeded_limits(model: ObjectModel, name: str, column: ColumnFacts, is_written: bool) -> Iterator[tuple[str, str]]:
    kind, held = model.fields[name].kind, column.kind
    if held is None:
        return
    if kind.type == "string" and held.max_length is not None:
        longest = max(map(len, kind.enum)) if kind.enum else kind.max_length
        if is_written if longest is None else longest > held.max_length:
            yield "enum" if kind.enum else "maxLength", f"to at most {held.max_length} characters"
    if kind.type == "string" and held.enum and (set(kind.enum) - set(held.enum) if kind.enum else is_written):
        yield "enum", f"to values from {listed(held.enum)}"
    if kind.minimum is not None and held.minimum is not None and kind.minimum < held.minimum:
        yield "minimum", f"to at least {held.minimum}"
    if kind.maximum is not None and held.maximum is not None and kind.maximum > held.maximum:
        yield "maximum", f"to at most {held.maximum}"


def _check_step(placed: PlacedStep, table: TableFacts, report: Report) -> None:
    model, step = placed.model, placed.step
    fields = {model.fields[name].column.lower(): name for name in step.written}
    managed = _folded(model.managed_columns)
    for column in table.columns:
        field = fields.get(column.name.lower())
        if field and column.computed:
            message = f"the database computes the column {ticked(column.name)}, so no step can write it"
            report.error("computed-column", placed.place_of(field), message, "mark its field `readOnly`")
        if step.type != "CREATE_RECORD" or column.nullable or column.has_default or column.name.lower() in managed:
            continue
        needs = f"the column {ticked(column.name)} is NOT NULL and has no default"
        if field is None:
            help_line = "write it with `copy`, `set` or `compute`, or give the column a default"
            message = f"this step leaves out a value that {ticked(table.name)} needs: {needs}"
            if table.has_insert_trigger:
                report.warning("missing-value", placed.doc.at("type"), message, f"unless a trigger does, {help_line}")
            else:
                report.error("missing-value", placed.doc.at("type"), message, help_line)
        elif field in step.copy and field not in placed.capability.required_fields and step.when is None:
            message = f"an agent may leave out {ticked(field)}, but {needs}"
            report.warning("missing-value", placed.place_of(field), message, "add it to `requiredFields`")


def _lookups(project: Project) -> Iterator[tuple[Node, str, Collection[str]]]:
    """Each with its place, its object and the fields that it matches."""
    for capability in project.capability_docs.values():
        for let in capability.let.values():
            if isinstance(let, LookupDoc):
                yield let.key_at("where"), str(let.one or let.all), let.where
    for policy in project.row_policy_docs.values():
        if policy.through:
            yield policy.through.key_at("match"), policy.through.object, policy.through.match.values()


def _check_index(model: ObjectModel, table: TableFacts, fields: Collection[str], at: Node, report: Report) -> None:
    columns = [model.fields[name].column for name in fields if name in model.fields]
    tenant = _folded([model.tenant_column])
    # An index on the tenant alone still reads all of the tenant's rows.
    leading = [next((name for name in index if (name or "").lower() not in tenant), None) for index in table.indexes]
    if _folded(columns) - tenant and not table.is_view and not _folded(leading) & _folded(columns):
        message = (
            f"no index of {ticked(table.name)} starts with {'' if len(columns) == 1 else 'one of '}{listed(columns)}"
        )
        report.warning("unindexed-lookup", at, message, "each call scans the table, an action under its locks; add one")


def _foreign_keys(project: Project, tables: dict[str, TableFacts], default_schema: str | None) -> ForeignKeys:
    objects = {(each.schema or default_schema, each.table.lower()): each.name for each in project.objects.values()}
    found: dict[tuple[str, str], str] = {}
    for name, table in tables.items():
        fields = {field.column.lower(): field_name for field_name, field in project.objects[name].fields.items()}
        for reference in table.references:
            target = objects.get((reference.schema or default_schema, reference.table.lower()), reference.table)
            found |= {(name, fields[column]): target for column in _folded(reference.columns) if column in fields}
    return found
