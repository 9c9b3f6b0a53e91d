"""What a column's name says of its purpose. Each guess is written out with a comment, for a person to review."""

import re
from functools import cache

from capgate.review.starting.naming import snake_case
from capgate.store.reflection import TableFacts
from capgate.values.fields import FieldType

_ID = "_?(id|uuid|key|code|no|slug)"
_MADE = "(create|created|creation|insert|inserted)"
_CHANGED = "(last_?)?(update|updated|modify|modified|changed|edited)"
_WHO = "_?(by|by_user|by_id|user|user_id)"
_WHEN = "_?(at|on|time|date|datetime|timestamp|ts|utc)"

_PURPOSES = {
    "tenant": f"tenant({_ID})?",
    "org": f"org|(org|organi[sz]ation){_ID}",
    "createdBy": f"{_MADE}{_WHO}|creator",
    "updatedBy": f"{_CHANGED}{_WHO}|updater",
    "createdOrg": f"{_MADE}_?(org|dept)(_id)?",
    "createdAt": f"{_MADE}({_WHEN})?|(date|gmt)_{_MADE}",
    "updatedAt": f"{_CHANGED}({_WHEN})?|(date|gmt)_{_CHANGED}",
}
_MAYBE_TENANT = f"(account|company|workspace|team|site|store|shop|realm){_ID}"
_SECRET = (
    "pass(word|wd|phrase|code)|pwd|secret|token|salt|otp|totp|pin|credentials?|(api|private|access|license)_?key|"
    "ssn|social_security|national_id|id_card|tax_(id|number)|passport|iban|(card|account|routing)_(number|no)|"
    "credit_card|cvv|cvc|salary|e_?mail|(tele|cell)?phone|mobile|fax"
)
_BIRTH = "birth_?(date|day)?|dob"
_SECRET_IN_CHINESE = "密码|手机|电话|邮箱|身份证|银行卡|工资"


@cache
def purpose_of(column: str) -> str | None:
    """`tenant`, `org` or a stamp."""
    name = snake_case(column)
    return next((purpose for purpose, pattern in _PURPOSES.items() if re.fullmatch(pattern, name)), None)


def tenant_column(table: TableFacts) -> str | None:
    """In the table of the tenants themselves, that is the key."""
    named = next((column.name for column in table.columns if purpose_of(column.name) == "tenant"), None)
    lists_tenants = snake_case(table.name) in ("tenant", "tenants") and len(table.primary_key) == 1
    return named or (table.primary_key[0] if lists_tenants else None)


def may_be_tenant(column: str) -> bool:
    """As often an ordinary reference as a tenant, so it is only mentioned."""
    return re.fullmatch(_MAYBE_TENANT, snake_case(column)) is not None


def looks_sensitive(column: str, kind: FieldType) -> bool:
    if kind.type == "boolean":
        return False  # Such as `email_verified`.
    words = _BIRTH if kind.type in ("date", "timestamp") else f"{_SECRET}|{_BIRTH}"
    return re.search(rf"(^|_)({words})s?\d*(_|$)|{_SECRET_IN_CHINESE}", snake_case(column)) is not None
