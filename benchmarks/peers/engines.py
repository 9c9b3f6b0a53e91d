"""Cedar, Casbin and Cerbos on the workload: `python -m benchmarks.peers.engines NAME SIZE FOLDER` prints a Timing."""

# The peers are installed apart from the project, so mypy cannot see their types.
# mypy: disable-error-code="import-not-found, import-untyped"

import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.peers import install
from benchmarks.processes import HOST, free_port, serving
from benchmarks.workload import BATCH, FIELDS, TENANT, Request, Timing, User, checked_seconds, listing_seconds

ROUNDS = 3


def _probes(size: int) -> dict[tuple[User, str], list[Request]]:
    """These engines cannot list, so a caller asks about each capability in turn."""
    return {
        (user, client): [Request("", user, client, each.code, 0, []) for each in workload.capabilities(size)]
        for user, client in workload.listers(size)
    }


def _one_by_one(size: int, prepare: Any, allows: Any) -> Timing:
    asked = workload.requests(size)
    prepared = [prepare(each) for each in asked]
    probes = {caller: [(each.code, prepare(each)) for each in all_] for caller, all_ in _probes(size).items()}
    seconds = checked_seconds(
        "verdicts", lambda: [allows(*each) for each in prepared], workload.verdicts(asked), ROUNDS
    )
    listing = listing_seconds(size, lambda *caller: [code for code, each in probes[caller] if allows(*each)], 1)
    return Timing(seconds / len(asked), listing)


def cedar(size: int, folder: Path) -> Timing:
    """One parsed policy set a capability, and each user's entities parsed beforehand."""
    import cedarpy

    policies = {
        each.code: cedarpy.PolicySet.from_str(
            f'permit(principal in Role::"{each.role}", action == Action::"{each.code}", resource) when {{'
            f' principal.tenant == "{TENANT}" && context.client == "{each.client}"'
            f" && {json.dumps(FIELDS)}.containsAll(context.fields) && context.amount <= {each.limit} }};"
        )
        for each in workload.capabilities(size)
    }

    def entities_of(user: User) -> Any:
        parents = [{"type": "Role", "id": role} for role in user.roles]
        entity = {"uid": {"type": "User", "id": user.name}, "attrs": {"tenant": user.tenant}, "parents": parents}
        return cedarpy.Entities.from_json_str(json.dumps([entity]))

    entities = {user: entities_of(user) for user in workload.users(size)}

    def prepare(request: Request) -> tuple[Any, ...]:
        question = {
            "principal": {"type": "User", "id": request.user.name},
            "action": {"type": "Action", "id": request.code},
            "resource": {"type": "Account", "id": "1"},
            "context": json.dumps({"client": request.client, "fields": request.fields, "amount": request.amount}),
        }
        return question, policies[request.code], entities[request.user]

    return _one_by_one(size, prepare, lambda *question: cedarpy.is_authorized(*question).allowed)


_CASBIN_MODEL = """
[request_definition]
r = code, client, user, tenant, fields, amount
[policy_definition]
p = code, client, role, tenant, fields, limit
[role_definition]
g = _, _
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.code == p.code && r.client == p.client && r.tenant == p.tenant && g(r.user, p.role) && \
    within(r.fields, p.fields, r.amount, p.limit)
"""


def casbin(size: int, folder: Path) -> Timing:
    """FastEnforcer, indexed by capability and client."""
    from casbin import FastEnforcer

    lines = [
        f"p, {each.code}, {each.client}, {each.role}, {TENANT}, {' '.join(FIELDS)}, {each.limit}"
        for each in workload.capabilities(size)
    ]
    lines += [f"g, {user.name}, {role}" for user in workload.users(size) for role in user.roles]
    (folder / "model.conf").write_text(_CASBIN_MODEL)
    (folder / "policy.csv").write_text("\n".join(lines))
    enforcer = FastEnforcer(str(folder / "model.conf"), str(folder / "policy.csv"), cache_key_order=[0, 1])
    enforcer.add_function(
        "within", lambda fields, allowed, amount, limit: amount <= int(limit) and set(fields) <= set(allowed.split())
    )

    def prepare(request: Request) -> tuple[Any, ...]:
        return request.code, request.client, request.user.name, request.user.tenant, request.fields, request.amount

    return _one_by_one(size, prepare, enforcer.enforce)


def _write_cerbos_policies(size: int, folder: Path) -> None:
    folder.mkdir()
    for each in workload.capabilities(size):
        condition = (
            f'P.attr.tenant == "{TENANT}" && P.attr.client == "{each.client}"'
            f" && R.attr.fields.all(f, f in {json.dumps(FIELDS)}) && R.attr.amount <= {each.limit}"
        )
        allow = {"actions": ["invoke"], "effect": "EFFECT_ALLOW", "roles": [each.role]}
        rule = {**allow, "condition": {"match": {"expr": condition}}}
        policy = {"resource": each.code, "version": "default", "rules": [rule]}
        document = {"apiVersion": "api.cerbos.dev/v1", "resourcePolicy": policy}
        (folder / f"{each.code}.json").write_text(json.dumps(document))


def cerbos(size: int, folder: Path) -> Timing:
    """Batches of 50 over gRPC, with the messages built beforehand. Its load ends with its first answer."""
    import grpc
    from cerbos.effect.v1.effect_pb2 import EFFECT_ALLOW
    from cerbos.request.v1.request_pb2 import CheckResourcesRequest
    from cerbos.svc.v1.svc_pb2_grpc import CerbosServiceStub
    from google.protobuf.json_format import ParseDict

    def message(batch: Sequence[Request]) -> Any:
        user, client = batch[0].user, batch[0].client
        principal = {"id": user.name, "roles": list(user.roles), "attr": {"tenant": user.tenant, "client": client}}
        resources = [{"kind": r.code, "id": "1", "attr": {"fields": r.fields, "amount": r.amount}} for r in batch]
        entries = [{"actions": ["invoke"], "resource": each} for each in resources]
        return ParseDict({"principal": principal, "resources": entries}, CheckResourcesRequest())

    batches = workload.batches(size)
    messages = [message(batch) for batch in batches]
    wanted = [verdict for batch in batches for verdict in workload.verdicts(batch)]
    probes = {
        caller: [message(asked[i : i + BATCH]) for i in range(0, size, BATCH)]
        for caller, asked in _probes(size).items()
    }
    _write_cerbos_policies(size, folder / "policies")
    port = free_port()
    configuration = {
        "server": {"grpcListenAddr": f"{HOST}:{port}", "httpListenAddr": f"{HOST}:{free_port()}"},
        "storage": {"driver": "disk", "disk": {"directory": str(folder / "policies"), "watchForChanges": False}},
        "telemetry": {"disabled": True},
    }
    (folder / "cerbos.yaml").write_text(json.dumps(configuration))
    command = [install.cerbos(), "server", "--config", folder / "cerbos.yaml", "--log-level", "error"]
    with serving(port, *command) as server, grpc.insecure_channel(f"{HOST}:{port}") as channel:
        check = CerbosServiceStub(channel).CheckResources
        check(messages[0], wait_for_ready=True, timeout=200)
        load = time.perf_counter() - server.started

        def decide() -> list[bool]:
            return [result.actions["invoke"] == EFFECT_ALLOW for each in messages for result in check(each).results]

        def list_for(user: User, client: str) -> list[str]:
            results = (result for each in probes[user, client] for result in check(each).results)
            return [result.resource.kind for result in results if result.actions["invoke"] == EFFECT_ALLOW]

        decision = checked_seconds("verdicts", decide, wanted, ROUNDS) / len(wanted)
        return Timing(decision, listing_seconds(size, list_for, 1), load)


if __name__ == "__main__":
    engine = {"cedar": cedar, "casbin": casbin, "cerbos": cerbos}[sys.argv[1]]
    print(json.dumps(asdict(engine(int(sys.argv[2]), Path(sys.argv[3])))))
