import pytest

from support.servers import serve
from support.shops import shop_snapshot


@pytest.fixture
async def endpoint(shop_database):
    """The URL of the sample shop, and a token for it."""
    async with serve(shop_snapshot(), shop_database) as server:
        yield server.url, await server.token("support-agent", "alice")
