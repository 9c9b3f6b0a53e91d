"""Every `kind` of document."""

from capgate.compiler.case_documents import TestDoc
from capgate.compiler.documents import (
    CapabilityDoc,
    ClientDoc,
    Document,
    GuardrailsDoc,
    ObjectDoc,
    PolicyDoc,
    RoleDoc,
    RowPolicyDoc,
    UserDoc,
)

KINDS: dict[str, type[Document]] = {
    "Object": ObjectDoc,
    "Capability": CapabilityDoc,
    "Guardrails": GuardrailsDoc,
    "Client": ClientDoc,
    "Role": RoleDoc,
    "User": UserDoc,
    "Policy": PolicyDoc,
    "RowPolicy": RowPolicyDoc,
    "Test": TestDoc,
}
