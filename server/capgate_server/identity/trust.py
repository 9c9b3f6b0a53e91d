"""Whether the issuers that a server is told to trust can be trusted together."""

from collections.abc import Sequence
from itertools import combinations

from capgate.errors import SetupError
from capgate.snapshot.model import Issuer
from capgate.snapshot.snapshot import Snapshot
from capgate.text import suggestion, ticked


def check_defined(snapshot: Snapshot, names: Sequence[str]) -> None:
    """Only at the start. Later, deleting an Issuer is the way to stop trusting it."""
    for name in names:
        if name not in snapshot.content.issuers:
            remedy = suggestion(name, snapshot.content.issuers) or "add an Issuer manifest, and run `capgate compile`"
            raise SetupError(f"the snapshot has no issuer {ticked(name)}; {remedy}")


def trusted_issuers(snapshot: Snapshot, names: Sequence[str]) -> dict[str, Issuer]:
    """Those that the snapshot has, in the order given. Raises SetupError if two of them could be confused."""
    issuers = {name: snapshot.content.issuers[name] for name in names if name in snapshot.content.issuers}
    for (first, one), (second, other) in combinations(issuers.items(), 2):
        both = f"the issuers {ticked(first)} and {ticked(second)}"
        if one.base_url == other.base_url:
            raise SetupError(f"{both} have one URL, so a token could be of either; trust only one")
        tenants = {one.fixed_tenant, other.fixed_tenant}
        if (None in tenants or len(tenants) == 1) and one.user_prefix is None and other.user_prefix is None:
            raise SetupError(
                f"{both} can give one user name in one tenant, and rules, stamps and the audit would take that for "
                'one person; give one of them a `userPrefix`, or `userPrefix: ""` if they do name the same people'
            )
    return issuers
