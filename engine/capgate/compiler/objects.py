"""Objects: the published model of each table."""

from collections.abc import Iterable, Mapping, Sequence

from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import ObjectDoc
from capgate.compiler.field_types import field_type
from capgate.compiler.names import COLUMN, NAME, has_form, known, optional, plain
from capgate.compiler.sources import Text
from capgate.snapshot.model import Field, ObjectModel
from capgate.text import ticked
from capgate.values.fields import JSON_TYPES


def compile_object(doc: ObjectDoc, report: Report) -> ObjectModel:
    fields = {
        str(name): Field(
            column=str(field.column or name),
            kind=field_type(field, report),
            read_only=field.read_only,
            sensitive=field.sensitive,
        )
        for name, field in doc.fields.items()
    }
    report.mute("field", doc.lost("fields"), doc.name)
    if (doc.tenant.column is None) == (doc.tenant.fixed is None) and not doc.lost("tenant"):
        help_line = "write `{column: tenant_id}`, or `{fixed: acme}` for a single-tenant table"
        report.error("bad-value", doc.key_at("tenant"), "`tenant` needs exactly one of `column` and `fixed`", help_line)
    if doc.tenant.fixed is not None:
        has_form(NAME, doc.tenant.fixed, report)
    if doc.table.lower().startswith("capgate_"):
        report.error("reserved", doc.table, "`capgate_*` tables are capgate's own", "agents never reach them")

    org = doc.org.column if doc.org else None
    stamps = doc.stamps.columns() if doc.stamps else {}
    managed = [name for name in (doc.tenant.column, org, *stamps.values()) if name is not None]
    columns = [name if field.column is None else field.column for name, field in doc.fields.items()]
    for name in (doc.table, *([] if doc.schema_ is None else [doc.schema_]), *doc.fields, *columns, *managed):
        has_form(COLUMN, name, report)
    _check_columns_differ(columns, report)
    _check_columns_differ(managed, report)

    model = ObjectModel(
        name=str(doc.name),
        table=str(doc.table),
        schema=optional(doc.schema_),
        key=plain(known(doc.key, fields, report, "field", doc.name)),
        tenant_column=optional(doc.tenant.column),
        fixed_tenant=optional(doc.tenant.fixed),
        org_column=optional(org),
        stamps={stamp: str(column) for stamp, column in stamps.items()},
        history=plain(name for name in doc.history if name in fields),
        fields=fields,
    )
    for name in comparable_fields(model, exposed_fields(model, doc.key, "a key", report), "a key", report):
        if (stamp := model.protection_of(fields[name].column, creating=True)) in ("updatedBy", "updatedAt"):
            message = f"the key field {ticked(name)} is also the {ticked(stamp)} stamp"
            report.error("bad-key", name, message, "every update would change the key; stamp another column")
        if fields[name].kind.nullable:
            report.error("bad-key", name, f"the key field {ticked(name)} is nullable", "remove its `nullable`")
    exposed_fields(model, doc.history, "in `history`", report)
    return model


def _check_columns_differ(columns: Iterable[Text], report: Report) -> None:
    """Ignoring case, as SQLite and MySQL do: otherwise a second spelling would get around `readOnly`."""
    first: dict[str, Text] = {}
    for column in columns:
        if first.setdefault(column.lower(), column) is not column:
            report.duplicate("the column", column, column, first[column.lower()])


def exposed_fields(model: ObjectModel, names: Iterable[Text], use: str, report: Report) -> list[Text]:
    """Fields whose stored values leave the database, or could be guessed from what does."""
    fields = known(names, model.fields, report, "field", model.name)
    for name in fields:
        if model.fields[name].sensitive:
            help_line = "a stored sensitive value never leaves the database"
            report.error("sensitive", name, f"{ticked(name)} is sensitive, so it cannot be {use}", help_line)
    return fields


def comparable_fields(model: ObjectModel, names: Iterable[Text], use: str, report: Report) -> list[Text]:
    fields = []
    for name in names:
        if (type_name := model.fields[name].kind.type) in JSON_TYPES:
            message = f"{ticked(name)} is of type {ticked(type_name)}, so it cannot be {use}"
            report.error("type-mismatch", name, message, "databases do not compare JSON alike")
        else:
            fields.append(name)
    return fields


def by_table(models: Iterable[ObjectModel]) -> dict[str, list[ObjectModel]]:
    tables: dict[str, list[ObjectModel]] = {}
    for model in models:
        tables.setdefault(model.table.lower(), []).append(model)
    return tables


def views_of(model: ObjectModel, tables: Mapping[str, Sequence[ObjectModel]]) -> list[ObjectModel]:
    """Every object that may publish the same table. One without a `schema` may be in any."""
    schema = (model.schema or "").lower()
    return [each for each in tables[model.table.lower()] if not schema or (each.schema or schema).lower() == schema]


def check_sensitive_everywhere(doc: ObjectDoc, views: Iterable[ObjectModel], report: Report) -> None:
    """Otherwise a second object over the table would be a way out for the value."""
    owners = {field.column.lower(): view.name for view in views for field in view.fields.values() if field.sensitive}
    for name, field in doc.fields.items():
        column = field.column or name
        if not field.sensitive and (owner := owners.get(column.lower())) not in (None, doc.name):
            message = f"the column {ticked(column)} is sensitive in {ticked(owner or '')}, which has the same table"
            report.error("sensitive", name, message, "add `sensitive: true`, or leave the field out")


def why_unwritable(model: ObjectModel, name: str, *, creating: bool, views: Iterable[ObjectModel] = ()) -> str | None:
    """`views` are the objects over the same table, whose tenant, organisation, stamps and key are as protected."""
    column = model.fields[name].column
    for view in (model, *views):
        if purpose := view.protection_of(column, creating=creating):
            reason = f"only the server writes the {ticked(purpose)} column"
            reason = "a key is written only on creation" if purpose == "key" else reason
            return reason if view is model else f"{reason}, and {ticked(view.name)} has the same table"
    return "it is `readOnly`" if model.fields[name].read_only else None
