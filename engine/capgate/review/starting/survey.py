"""Reading a database's tables, and proposing an Object for each that can have one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from capgate.errors import SetupError
from capgate.review.starting.guesses import tenant_column
from capgate.review.starting.proposals import UNNAMEABLE, CannotModel, Proposal, can_be_named, propose
from capgate.snapshot.model import ObjectModel
from capgate.store.reflection import Catalog, TableFacts, UnreadableTable, open_catalog, spelled_as
from capgate.text import suggestion, ticked

Tracker = Callable[[Sequence[str]], Iterable[str]]
"""Passes the tables' names through, so that a terminal can show progress."""

_TableName = tuple[str | None, str]
_BOOKKEEPING = frozenset(
    "alembic_version django_migrations schema_migrations ar_internal_metadata flyway_schema_history databasechangelog "
    "databasechangeloglock _prisma_migrations __efmigrationshistory knex_migrations knex_migrations_lock".split()
)


@dataclass(frozen=True, kw_only=True)
class Survey:
    name: str
    """Of the schema, or else of the database."""
    schema: str | None
    proposals: list[Proposal] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Tables, each with the reason."""
    shared: dict[str, str] = field(default_factory=dict)
    """Tables with no tenant column, each with a table that it refers to and whose rows belong to tenants."""


async def survey_database(
    url: str, schema: str | None, wanted: Sequence[str], modelled: Collection[ObjectModel], track: Tracker = iter
) -> Survey:
    """Of the `wanted` tables, or else of all."""
    async with open_catalog(url) as catalog:
        if schema is not None and schema not in (schemas := await catalog.schemas()):
            raise SetupError(f"the database has no schema {ticked(schema)}; {suggestion(schema, schemas)}")
        names = await catalog.names(schema)
        theirs = [name for name in sorted(names, key=str.lower) if not name.lower().startswith("capgate_")]
        chosen = list(dict.fromkeys(_chosen(name, theirs) for name in wanted)) or theirs
        if not chosen:
            raise SetupError("the database has no tables of yours here; check the URL, or choose one with --schema")
        here = schema or catalog.default_schema
        objects = {each.table: each.name for each in modelled if (each.schema or catalog.default_schema) == here}
        survey = Survey(name=schema or PurePath(catalog.database.url.database or "").stem, schema=schema)
        parts = await catalog.parts(schema)
        cleared: set[_TableName] = set()
        for name in track(chosen):
            try:
                if name in objects:
                    raise CannotModel(f"it already has the Object {ticked(objects[name])}")
                if name in parts and not wanted:
                    raise CannotModel(f"it stores a part of {ticked(parts[name])}")
                if name.lower() in _BOOKKEEPING and not wanted:
                    raise CannotModel("it belongs to a migration tool")
                proposal = await _proposal(catalog, schema, name, is_view=names[name])
            except (CannotModel, UnreadableTable) as reason:
                survey.skipped[name] = str(reason)
                continue
            survey.proposals.append(proposal)
            if "tenant" not in proposal.managed and (
                parent := await _parent_with_tenants(catalog, proposal.table, cleared)
            ):
                survey.shared[name] = parent
        return survey


def _chosen(name: str, among: Collection[str]) -> str:
    if found := spelled_as(name, among):
        return found
    schema, _, table = name.partition(".")
    if schema and table:
        remedy = f"for a table of another schema, give {ticked(schema)} as --schema and {ticked(table)} as --table"
    else:
        remedy = suggestion(name, among) or "it has none"
    raise SetupError(f"the database has no table {ticked(name)}; {remedy}")


async def _proposal(catalog: Catalog, schema: str | None, name: str, *, is_view: bool) -> Proposal:
    if is_view:
        raise CannotModel("it is a view, so its key is unknown; to read from it, write its Object by hand")
    if not can_be_named(name):
        raise CannotModel(UNNAMEABLE)
    table = await catalog.table(schema, name)
    info = await catalog.database.describe(schema, name) if table else None
    if table is None or info is None:
        raise CannotModel("this database user cannot see it")
    return propose(table, info)


async def _parent_with_tenants(catalog: Catalog, table: TableFacts, cleared: set[_TableName]) -> str | None:
    """Follows foreign keys, also into tables that were not chosen. `cleared` gathers those that lead to no tenants."""
    pending, seen = [table], set()
    while pending:
        for reference in pending.pop().references:
            if (name := (reference.schema, reference.table)) in seen or name in cleared:
                continue
            seen.add(name)
            with suppress(UnreadableTable):
                if parent := await catalog.table(*name):
                    if tenant_column(parent):
                        return parent.name
                    pending.append(parent)
    cleared |= seen
    return None
