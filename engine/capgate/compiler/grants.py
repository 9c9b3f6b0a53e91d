"""Grants: checking each against the versions that exist or once did, and resolving it to the one that runs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import ClientDoc, GrantDoc
from capgate.compiler.field_types import literal
from capgate.compiler.names import VERSION, distinct, has_form, known, version_number
from capgate.compiler.sources import Text
from capgate.snapshot.model import Capability, Grant
from capgate.text import closest, listed, ticked
from capgate.values.canonical import JsonObject
from capgate.values.fields import FieldType
from capgate.values.times import parse_timestamp

_TIMESTAMP = FieldType(type="timestamp")


@dataclass
class Versions:
    """Everything known of one capability code."""

    live: dict[str, Capability] = field(default_factory=dict)
    """Those with a manifest."""
    published: dict[str, JsonObject] = field(default_factory=dict)
    """The definitions in the lock, retired ones too."""

    def ever(self, key: str) -> set[str]:
        """The names that `inputs` or `returns` has had in any version."""
        live = (each.inputs if key == "inputs" else each.returns for each in self.live.values())
        return set().union(*live, *(definition.get(key, ()) for definition in self.published.values()))


def granted_version(doc: GrantDoc, among: Collection[str]) -> str | None:
    if doc.strategy == "PINNED":
        return str(doc.version) if doc.version in among else None
    least = version_number(doc.version)
    followed = [each for each in among if least <= version_number(each) < (least[0] + 1,)]
    return max(followed, key=version_number, default=None)


def compile_grants(
    client: ClientDoc, catalog: Mapping[str, Versions], report: Report, *, drafts: bool
) -> dict[str, Grant]:
    distinct([doc.capability for doc in client.grants], report, "the grant of")
    grants = {}
    for doc in client.grants:
        versions = catalog.get(doc.capability)
        if versions is None:
            report.unknown("capability", doc.capability, catalog)
        elif has_form(VERSION, doc.version, report) and (grant := _grant(doc, versions, report, drafts)):
            grants[str(doc.capability)] = grant
    return grants


def _grant(doc: GrantDoc, versions: Versions, report: Report, drafts: bool) -> Grant | None:
    if doc.version not in versions.live and doc.version not in versions.published:
        if not report.is_muted("capability", doc.capability):
            report.unknown("version", doc.version, {*versions.live, *versions.published}, doc.capability)
        return None
    is_broken = report.error_count > 0 and report.is_muted("capability", doc.capability)
    misspelt: set[Text] = set()
    if doc.allowed_fields and not is_broken:
        found = known(doc.allowed_fields, versions.ever("inputs"), report, "argument", doc.capability)
        misspelt = set(doc.allowed_fields).difference(found)
    if doc.returns and not is_broken:
        known(doc.returns, versions.ever("returns"), report, "output", doc.capability)
    expires = _expiry(doc, report)

    running = granted_version(doc, [each for each in versions.live if drafts or each in versions.published])
    checked = running or granted_version(doc, versions.live)
    if checked is None:
        if not is_broken:
            message = f"{ticked(doc.capability, 128)} {doc.version} is retired, so this grant gives nothing"
            report.warning("retired", doc.version, message, "grant a version that has a manifest, or remove the grant")
        return None
    capability = versions.live[checked]
    _check_fits(doc, capability, misspelt, report)
    if running is None:
        return None
    return Grant(
        version=running,
        fields=_narrowed(capability.allowed_fields, doc.allowed_fields),
        returns=_narrowed(capability.returns, doc.returns),
        allow_service=doc.allow_service,
        expires=expires,
    )


def _narrowed(names: tuple[str, ...], to: Collection[str] | None) -> tuple[str, ...]:
    return tuple(name for name in names if to is None or name in to)


def _expiry(doc: GrantDoc, report: Report) -> datetime | None:
    text = None if doc.expires is None else literal(_TIMESTAMP, doc.expires, "expires", report)
    return text and parse_timestamp(text, None).astimezone(UTC)


def _check_fits(doc: GrantDoc, capability: Capability, misspelt: Collection[str], report: Report) -> None:
    if capability.behavior == "ACTION":
        for key, given in (("returns", doc.returns is not None), ("allowService", doc.allow_service)):
            if given:
                report.error(
                    "misplaced", doc.key_at(key), f"{ticked(key)} is only for the grant of a read", "remove it"
                )
        if doc.allowed_fields is None and capability.allowed_fields and not doc.lost("allowedFields"):
            help_line = f"add `allowedFields`, from {listed(capability.allowed_fields)}"
            report.error("missing-key", doc.capability, "the grant of an action lists its fields by name", help_line)
    if doc.allowed_fields is not None and not doc.lost("allowedFields"):
        for name in capability.required_fields:
            if name not in doc.allowed_fields and closest(name, misspelt) is None:
                message = f"this grant leaves out {ticked(name)}, which {capability.version} requires"
                report.error("missing-field", doc.key_at("allowedFields"), message, "no call could succeed; add it")
