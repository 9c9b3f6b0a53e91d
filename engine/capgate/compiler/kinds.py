"""Every `kind` of document."""

from capgate.compiler.case_documents import TestDoc
from capgate.compiler.documents import CapabilityDoc, ClientDoc, Document, ObjectDoc, RoleDoc, UserDoc
from capgate.compiler.issuer_documents import IssuerDoc
from capgate.compiler.policy_documents import GuardrailsDoc, PolicyDoc, RowPolicyDoc

KINDS: dict[str, type[Document]] = {
    "Object": ObjectDoc,
    "Capability": CapabilityDoc,
    "Guardrails": GuardrailsDoc,
    "Client": ClientDoc,
    "Role": RoleDoc,
    "User": UserDoc,
    "Issuer": IssuerDoc,
    "Policy": PolicyDoc,
    "RowPolicy": RowPolicyDoc,
    "Test": TestDoc,
}
