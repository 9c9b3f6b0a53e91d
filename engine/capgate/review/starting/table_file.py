"""One table's manifest: its Object, a draft read and a draft update."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from capgate.compiler.documents import API_VERSION
from capgate.review.starting.naming import is_identifier, snake_case
from capgate.review.starting.proposals import Proposal
from capgate.review.starting.yaml_text import comment, flow, listing
from capgate.snapshot.model import Field
from capgate.text import printable, quoted, ticked
from capgate.values.fields import JSON_TYPES, FieldType

MOST_FILTERS = 6


@dataclass(frozen=True, kw_only=True)
class TableFile:
    proposal: Proposal
    suite: str
    name: str
    schema: str | None
    fixed_tenant: str
    shared_with: str | None
    """A table with tenants that this one refers to, while it has no tenant column itself."""
    may_read: bool
    may_update: bool

    @property
    def path(self) -> str:
        return f"manifests/{self.suite}/{self.name}.yaml"

    @property
    def object(self) -> str:
        return f"{self.suite}/{self.name}"

    def code(self, action: str) -> str:
        return f"{self.suite}.{self.name}.{action}"

    def permission(self, verb: str) -> str:
        return self.code(verb)

    @cached_property
    def editable(self) -> list[str]:
        """A foreign key is left out because it needs a look-up, and a sensitive field because it needs thought."""
        fixed = {*self.proposal.key, *self.proposal.references}
        fields = self.proposal.fields
        return [name for name, each in fields.items() if not (name in fixed or each.read_only or each.sensitive)]

    @property
    def actions(self) -> list[str]:
        writable = self.may_update and self.editable and not self.proposal.write_problem
        wanted = {"find": self.may_read, "update": writable}
        return [] if self.shared_with else [action for action, possible in wanted.items() if possible]

    def text(self) -> str:
        drafts = {"find": self._find, "update": self._update}
        documents = [self._object(), *(drafts[action]() for action in self.actions)]
        return "\n---\n".join("\n".join(lines) for lines in documents) + "\n"

    def _object(self) -> Iterator[str]:
        proposal, managed = self.proposal, self.proposal.managed
        yield comment("Remove the fields that agents have no use for: a column that is not listed is hidden from them.")
        yield f"apiVersion: {API_VERSION}\nkind: Object\nname: {self.object}"
        if proposal.table.comment:
            yield f"description: {flow(proposal.table.comment)}"
        if self.schema:
            yield f"schema: {flow(self.schema)}"
        yield f"table: {flow(proposal.table.name)}"
        yield listing("key", proposal.key)
        yield self._tenant()
        if "org" in managed:
            yield f"org: {flow({'column': managed['org']})} # A guess: callers reach only their organisation's rows."
        if stamps := {purpose: column for purpose, column in managed.items() if purpose not in ("tenant", "org")}:
            yield "stamps: # A guess: the server fills these in."
            yield from (f"  {stamp}: {flow(column)}" for stamp, column in stamps.items())
        yield "fields:"
        for name, field in proposal.fields.items():
            yield f"  {flow(name)}: {flow(_field(name, field))}{self._remark(name, field)}"
        for column, reason in proposal.left_out.items():
            yield comment(f"{ticked(column)} is left out: {reason}.", "  ")

    def _tenant(self) -> str:
        if column := self.proposal.managed.get("tenant"):
            return f"tenant: {flow({'column': column})} # A guess: callers reach only their tenant's rows."
        line = f"tenant: {flow({'fixed': self.fixed_tenant})}"
        if self.shared_with:
            warning = (
                f"This table has no tenant column, but refers to {ticked(self.shared_with)}, whose rows belong to "
                "tenants. As it stands, one tenant would reach every row, so it has no drafts. Add a tenant column, "
                "or a RowPolicy with `through`."
            )
            return f"{comment(warning)}\n{line}"
        if maybe := self.proposal.maybe_tenant:
            return f"{line} # If {ticked(maybe)} keeps your customers apart, write {flow({'column': maybe})}."
        return f"{line} # No tenant column was found, so every row is this tenant's."

    def _remark(self, name: str, field: Field) -> str:
        remarks = []
        if target := self.proposal.references.get(name):
            remarks.append(f"Refers to {printable(target)}.")
        if name in self.proposal.rounding:
            remarks.append("Its column keeps no microseconds, so a write would be rounded.")
        if field.sensitive:
            remarks.append("Sensitive by its name.")
        if not is_identifier(name):
            remarks.append(f"In CEL: record[{quoted(name)}]")
        return f" # {' '.join(remarks)}" if remarks else ""

    @property
    def _noun(self) -> str:
        return snake_case(self.proposal.table.name).replace("_", " ") or self.name

    def _capability(self, action: str, title: str, description: str) -> Iterator[str]:
        yield f"apiVersion: {API_VERSION}\nkind: Capability\ncode: {self.code(action)}\nversion: 1.0.0"
        yield f"title: {flow(title)}\ndescription: {flow(description)}\nobject: {self.object}"

    def _find(self) -> Iterator[str]:
        proposal = self.proposal
        visible = {name: field for name, field in proposal.fields.items() if not field.sensitive}
        indexed = {columns[0] for columns in proposal.table.indexes}
        exact = [
            name
            for name, field in visible.items()
            if name in proposal.references or field.kind.enum or field.column in indexed
            if field.kind.type not in JSON_TYPES and proposal.key != (name,)
        ]
        searched = [name for name, field in visible.items() if name not in exact and _names_the_row(name, field)]
        filters = [*searched, *exact][:MOST_FILTERS]
        yield comment("A draft. Agents choose a capability by its title and description, so say what it is for.")
        yield from self._capability("find", f"Find {self._noun}", f"Look up {self._noun} records.")
        yield f"behavior: READ_ONLY\nrisk: LOW\npermission: {self.permission('read')}"
        if filters:
            yield listing("allowedFields", filters)
        if match := {name: "contains" for name in searched if name in filters}:
            yield f"match: {flow(match)}"
        yield listing("returns", visible)

    def _update(self) -> Iterator[str]:
        yield comment(
            "A draft. Keep only the fields that belong together, and say with `require` when they may change."
        )
        yield from self._capability("update", f"Update {self._noun}", f"Change one {self._noun} record.")
        yield f"behavior: ACTION\nrisk: MEDIUM\npermission: {self.permission('edit')}"
        yield listing("allowedFields", self.editable)
        yield "steps:\n  - type: UPDATE_FIELD\n    copy: all"
        yield listing("returns", [*self.proposal.key, *self.editable])


def _names_the_row(name: str, field: Field) -> bool:
    return field.kind.type == "string" and snake_case(name).endswith(("name", "title", "label", "subject"))


def _field(name: str, field: Field) -> dict[str, object]:
    keywords = {"type": field.kind.type, "column": field.column if field.column != name else None} | _type(field.kind)
    keywords |= {"readOnly": field.read_only or None, "sensitive": field.sensitive or None}
    return _given(keywords | {"description": field.kind.description})


def _type(kind: FieldType) -> dict[str, object]:
    return _given(
        {
            "type": kind.type,
            "items": kind.items and _type(kind.items),
            "enum": kind.enum,
            "precision": kind.precision,
            "scale": kind.scale,
            "minimum": kind.minimum,
            "maximum": kind.maximum,
            "maxLength": None if kind.enum else kind.max_length,
            "nullable": kind.nullable or None,
        }
    )


def _given(keywords: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in keywords.items() if value is not None}
