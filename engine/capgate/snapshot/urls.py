"""Which addresses an identity provider may have."""

import ipaddress
import re
from urllib.parse import urlsplit

_URL = re.compile(r"https?://[A-Za-z0-9.:\[\]_-]+(?:[/?][A-Za-z0-9._~:/?@!$&'()*+,;=%|-]*)?")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_secure_url(url: str) -> bool:
    """Whether nobody on the way can change what is fetched from it: https, or http on this machine."""
    try:
        parts = urlsplit(url)
        host = parts.hostname if _URL.fullmatch(url) and parts.port != 0 else None
    except ValueError:
        return False
    return host is not None and (parts.scheme == "https" or is_loopback(host))
