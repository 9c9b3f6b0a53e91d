"""Users whose tenant or organisation no row can have, because its column cannot hold the name."""

import re
from collections.abc import Iterable, Mapping

from capgate.compiler.project import Project
from capgate.compiler.sources import Text
from capgate.store.binding import BoundTable
from capgate.store.reflection import ColumnFacts, TableFacts
from capgate.text import ticked

_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]*")


def check_owners(project: Project, tables: Iterable[BoundTable], facts: Mapping[str, TableFacts]) -> None:
    """Each name is reported once, at the first user who has it."""
    users = list(reversed(project.user_docs.values()))
    tenants = {str(doc.tenant): doc.tenant for doc in users}
    orgs = {str(org): org for doc in users for org in doc.orgs}
    for table in tables:
        model = table.model
        for noun, name, pending in (("tenant", model.tenant_column, tenants), ("organisation", model.org_column, orgs)):
            if name not in table.managed or model.name not in facts or not (column := facts[model.name].column(name)):
                continue
            for text in [each for each in pending.values() if not _fits(table, name, column, each)]:
                del pending[text]
                message = (
                    f"the {noun} {ticked(text)} does not fit the column {ticked(name)} of {ticked(model.table)}, "
                    f"which is {ticked(column.declared)}"
                )
                help_line = f"this user finds no row of {ticked(model.name)}; write the value that the column holds"
                project.report.warning("unfit-owner", text, message, help_line)


def _fits(table: BoundTable, name: str, column: ColumnFacts, text: Text) -> bool:
    # SQLite would store any text in an INTEGER column, but its rows hold numbers.
    if column.kind and column.kind.type in ("integer", "bigint") and not _WHOLE_NUMBER.fullmatch(text):
        return False
    longest = column.kind.max_length if column.kind else None
    spellings = table.managed[name].spellings(str(text))
    return (spellings is None or bool(spellings)) and (longest is None or len(text) <= longest)
