"""How a server is set up."""

import ipaddress
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    """With 0, the system picks a free one."""
    public_url: str | None = None
    ping_only: bool = False
    sessions_per_caller: int = 500

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"
