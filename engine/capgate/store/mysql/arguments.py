"""From a MySQL URL to the driver's arguments."""

import ssl
from typing import Any

from sqlalchemy import URL

from capgate.errors import SetupError
from capgate.text import listed

_OPTIONS = ("sslmode", "sslca", "sslcert", "sslkey", "unixsocket", "charset")
# MySQL's names, and PostgreSQL's for the same.
_TLS_MODES = {
    "disabled": "disable",
    "preferred": "prefer",
    "required": "require",
    "verifyca": "verifyca",
    "verifyidentity": "verifyfull",
}


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def driver_arguments(url: URL) -> tuple[dict[str, Any], bool]:
    """The arguments, and whether they may be tried without TLS if the server does not offer it."""
    given = {_plain(name): values[-1] for name, values in url.normalized_query.items()}
    if not given.keys() <= set(_OPTIONS):
        known = listed(["ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "unix_socket"])
        raise SetupError(f"the database URL has an unknown option; beside capgate's own, MySQL takes {known}")
    if not url.database:
        raise SetupError("a MySQL URL must name a database, like mysql://user@host/shop")
    unstated = "verifyca" if "sslca" in given else "disable" if "unixsocket" in given else "prefer"
    mode = _plain(given.get("sslmode", unstated))
    mode = _TLS_MODES.get(mode, mode)
    if mode not in _TLS_MODES.values():
        raise SetupError("`ssl-mode` must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
    arguments = url.translate_connect_args(username="user") | {
        "password": (url.password or "").encode(),  # The driver would encode text as Latin-1.
        "charset": "utf8mb4",  # Whatever the URL says: any other would lose characters.
        "unix_socket": given.get("unixsocket"),
        "ssl": None if mode == "disable" else _tls(mode, given),
    }
    return arguments, mode == "prefer"


def _tls(mode: str, given: dict[str, str]) -> ssl.SSLContext:
    try:
        if mode.startswith("verify") or "sslca" in given:
            context = ssl.create_default_context(cafile=given.get("sslca"))
            context.check_hostname = mode == "verifyfull"
        else:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if "sslcert" in given:
            context.load_cert_chain(given["sslcert"], given.get("sslkey"))
    except OSError:
        raise SetupError("a certificate or key that the database URL names cannot be read") from None
    return context
