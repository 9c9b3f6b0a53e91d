"""What capgate should do with one small shop, written from its promises. It must import nothing of capgate."""

from dataclasses import dataclass, field
from typing import NamedTuple

EDIT, REFUND, PLACE, FIND = "shop.order.edit", "shop.order.refund", "shop.order.place", "shop.order.find"
CODES = (EDIT, REFUND, PLACE, FIND)
PERMISSION = {EDIT: "edit", REFUND: "refund", PLACE: "edit", FIND: "read"}
ROLES = {"clerk": ["edit", "refund", "read"], "customer": ["edit", "read"], "boss": ["refund"]}
SERVICE_USER = "robot"
SECONDS_TO_CONFIRM = 300
NEW_ORDER = {"status": "open", "total": 60, "refunded": 0, "fee": 1, "note": "", "edition": 0}


class User(NamedTuple):
    tenant: str
    orgs: tuple
    roles: tuple
    customer_id: int = 0


USERS = {
    "alice": User("acme", ("north",), ("clerk",)),
    "bob": User("acme", ("north", "south"), ("clerk", "boss")),
    "carol": User("acme", ("north",), ("customer",), customer_id=7),
    "gus": User("globex", ("north",), ("clerk", "boss")),
    "ivan": User("initech", ("north",), ("clerk",)),
    SERVICE_USER: User("acme", ("north",), ("clerk",)),
}


class Manifests(NamedTuple):
    """Everything that differs between two snapshots. Times are in seconds from the start."""

    edit_version: str = "1.0.0"
    edit_fields: tuple = ("city", "note", "customer_id")
    edit_returns_note: bool = True
    withheld: tuple = ()
    kiosk_tenants: tuple = ("acme", "globex")
    refund_grant_expires: int = 10**8
    refund_cap: int = 0
    placing_needs_boss: bool = False
    own_orders_only: bool = True
    service_may_read: bool = False

    def tenants(self, client):
        return self.kiosk_tenants if client == "kiosk" else ("acme", "globex")

    def returns(self, code):
        of_edit = ["id", "city", "note"] if self.edit_returns_note else ["id", "city"]
        return {EDIT: of_edit, REFUND: ["id", "refunded"], PLACE: ["id", "city"], FIND: ["id", "city"]}[code]


class Token(NamedTuple):
    id: str
    client: str
    user: str | None
    org: str | None
    scope: str
    expires: int

    @property
    def holder(self):
        return self.client, self.user, self.org


class Request(NamedTuple):
    code: str
    record: int | None
    key: str
    arguments: dict


class Caller(NamedTuple):
    name: str
    client: str
    tenant: str
    org: str
    roles: frozenset


@dataclass
class Question:
    """A prompt, named by the ID of the request that opened it."""

    token: Token
    request: Request
    plan: tuple
    deadline: int
    is_open: bool = True


class Refused(Exception):
    pass


def refuse_if(condition, code):
    if condition:
        raise Refused(code)


@dataclass
class IdealShop:
    """Each call returns its outcome: an error code, "PROMPT", or what the result holds."""

    orders: dict
    now: int = 0
    revoked: set = field(default_factory=set)
    refunds: list = field(default_factory=list)
    questions: dict = field(default_factory=dict)
    receipts: dict = field(default_factory=dict)
    audit: dict = field(default_factory=dict)
    log: list = field(default_factory=list)

    def read(self, request_id, manifests, token):
        def attempt():
            caller = self._authorise(manifests, token, FIND)
            return [(id_, row["city"]) for id_, row in sorted(self.orders.items()) if _sees(manifests, caller, row)]

        return self._audited(request_id, token, FIND, attempt)

    def propose(self, request_id, manifests, token, request, can_confirm):
        def attempt():
            caller = self._authorise(manifests, token, request.code)
            if earlier := self._earlier_result(manifests, caller, request):
                return earlier
            _check_arguments(manifests, request)
            plan = self._plan(manifests, caller, request)
            refuse_if(not can_confirm, "CONFIRMATION_REQUIRED")
            self.questions[request_id] = Question(token, request, plan, self.now + SECONDS_TO_CONFIRM)
            return "PROMPT"

        return self._audited(request_id, token, request.code, attempt)

    def answer(self, request_id, manifests, token, request, asked_in, accepted):
        question = self.questions[asked_in]
        belongs = (token.holder, request) == (question.token.holder, question.request)
        is_first = belongs and question.is_open
        if is_first:
            question.is_open = False
            del self.audit[asked_in]  # The answer takes over the prompt's row.

        def attempt():
            caller = self._authorise(manifests, token, request.code)
            if earlier := self._earlier_result(manifests, caller, request):
                return earlier
            _check_arguments(manifests, request)
            refuse_if(not belongs or accepted is None or self.now >= question.deadline, "CONFIRMATION_EXPIRED")
            refuse_if(not accepted, "CONFIRMATION_DECLINED")
            refuse_if(not is_first, "CONFIRMATION_EXPIRED")
            refuse_if(self._plan(manifests, caller, request) != question.plan, "RECORD_CHANGED")
            return self._write(request_id, manifests, caller, request, question.plan)

        return self._audited(request_id, token, request.code, attempt)

    def sweep(self):
        late = {name: each for name, each in self.questions.items() if each.is_open and each.deadline < self.now}
        for name, question in late.items():
            question.is_open = False
            self.audit[name] = (*self.audit[name][:-1], "CONFIRMATION_EXPIRED")
        return len(late)

    def _audited(self, request_id, token, code, attempt):
        try:
            outcome = attempt()
            state = "AWAITING_CONFIRMATION" if outcome == "PROMPT" else "SUCCESS"
        except Refused as refusal:
            outcome = state = str(refusal)
        name = token.user or (None if state == "UNAUTHENTICATED" else SERVICE_USER)
        self.audit[request_id] = (token.client, name, code, state)
        return outcome

    def _authorise(self, manifests, token, code):
        def is_off(kind, subject, name=""):
            return (kind, subject, name) in self.revoked

        name, client = token.user or SERVICE_USER, token.client
        user = USERS[name]
        refuse_if(self.now >= token.expires, "UNAUTHENTICATED")
        refuse_if(is_off("token", token.id) or is_off("client", client) or is_off("user", name), "UNAUTHENTICATED")
        operation = "read" if code == FIND else "invoke"
        refuse_if(token.scope not in ("*", operation, f"{operation}:{code}"), "INSUFFICIENT_SCOPE")
        refuse_if(is_off("capability", code) or is_off("grant", client, code), "FORBIDDEN")
        refuse_if((client, code) in manifests.withheld, "FORBIDDEN")
        refuse_if(code == REFUND and self.now >= manifests.refund_grant_expires, "FORBIDDEN")
        refuse_if(user.tenant not in manifests.tenants(client), "TENANT_SCOPE_VIOLATION")
        org = token.org or (user.orgs[0] if len(user.orgs) == 1 else None)
        refuse_if(org not in user.orgs or is_off("membership", name, org), "ORG_SCOPE_VIOLATION")
        roles = frozenset(role for role in user.roles if not is_off("role", name, role))
        needed = PERMISSION[code]
        refuse_if(is_off("permission", name, needed) or not any(needed in ROLES[role] for role in roles), "FORBIDDEN")
        refuse_if(not token.user and not (code == FIND and manifests.service_may_read), "USER_DELEGATION_REQUIRED")
        refuse_if(code == PLACE and manifests.placing_needs_boss and "boss" not in roles, "POLICY_DENIED")
        return Caller(name, client, user.tenant, org, roles)

    def _earlier_result(self, manifests, caller, request):
        if (receipt := self.receipts.get(_receipt_key(caller, request))) is None:
            return None
        made_by, arguments, order_id, record = receipt
        refuse_if((made_by, arguments) != (_person(caller), request.arguments), "IDEMPOTENCY_CONFLICT")
        shown = manifests.returns(request.code) if _sees(manifests, caller, self.orders[order_id]) else ()
        return {"replayed": True, "id": order_id, "record": {name: record[name] for name in shown if name in record}}

    def _plan(self, manifests, caller, request):
        """The version, and the values that a person would accept."""
        arguments = request.arguments
        if request.code == PLACE:
            refuse_if(not _sees(manifests, caller, _new_order(caller, arguments)), "POLICY_DENIED")
            return "1.0.0", arguments
        order = self.orders.get(request.record)
        refuse_if(order is None or not _sees(manifests, caller, order), "RECORD_NOT_FOUND")
        if request.code == EDIT:
            refuse_if(order["status"] != "open", "PRECONDITION_FAILED")
            refuse_if(not _sees(manifests, caller, order | arguments), "POLICY_DENIED")
            return manifests.edit_version, arguments | ({} if manifests.edit_version == "1.0.0" else {"edition": 2})
        amount = arguments["amount"]
        refuse_if(0 < manifests.refund_cap < amount and "boss" not in caller.roles, "POLICY_DENIED")
        earlier = sum(each[2] for each in self.refunds if each[:2] == (caller.tenant, request.record))
        refuse_if(earlier + amount > order["total"], "PRECONDITION_FAILED")
        return "1.0.0", {"amount": amount, "fee": order["fee"]}

    def _write(self, request_id, manifests, caller, request, plan):
        _, values = plan
        order_id = request.record or values["id"]
        if request.code == PLACE:
            refuse_if(order_id in self.orders, "CONSTRAINT_VIOLATION")
            order = _new_order(caller, values)
        elif request.code == EDIT:
            order = self.orders[order_id] | values
        else:
            order = self.orders[order_id] | {"refunded": self.orders[order_id]["refunded"] + values["amount"]}
            self.refunds.append((caller.tenant, order_id, values["amount"], values["fee"], caller.name))
            self.log.append((request_id, "CREATE", "shop/refund", ""))
        self.orders[order_id] = order | {"updated_by": caller.name}
        self.log.append((request_id, "CREATE" if request.code == PLACE else "UPDATE", "shop/order", str(order_id)))
        record = {name: order[name] for name in manifests.returns(request.code)}
        self.receipts[_receipt_key(caller, request)] = (_person(caller), request.arguments, order_id, record)
        return {"replayed": False, "id": order_id, "record": record}


def _check_arguments(manifests, request):
    refuse_if(request.code == EDIT and not request.arguments.keys() <= set(manifests.edit_fields), "INVALID_ARGUMENT")
    refuse_if(request.arguments.get("amount", 1) < 1, "INVALID_ARGUMENT")


def _sees(manifests, caller, order):
    own_only = manifests.own_orders_only and "customer" in caller.roles
    if own_only and order["customer_id"] != USERS[caller.name].customer_id:
        return False
    return (order["tenant_id"], order["org_id"]) == (caller.tenant, caller.org)


def _new_order(caller, arguments):
    return NEW_ORDER | arguments | {"tenant_id": caller.tenant, "org_id": caller.org}


def _receipt_key(caller, request):
    return caller.tenant, request.code, request.record, request.key


def _person(caller):
    return caller.name, caller.client, caller.org
