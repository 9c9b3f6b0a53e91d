"""How a server is set up."""

from dataclasses import dataclass

from capgate.snapshot.urls import is_loopback


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    """With 0, the system picks a free one."""
    public_url: str | None = None
    issuers: tuple[str, ...] = ()
    """The names of the Issuers to trust."""
    built_in_tokens: bool = False
    """Whether they work beside `issuers`. Without any, they always do."""
    ping_only: bool = False
    sessions_per_caller: int = 500

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)
