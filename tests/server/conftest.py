import pytest

from support.servers import ERAS, serve
from support.shops import shop_snapshot
from support.wire import wired


@pytest.fixture(params=ERAS)
def era(request):
    return request.param


@pytest.fixture
async def server(shop_database, clock):
    async with serve(shop_snapshot(), shop_database, clock) as server:
        yield server


@pytest.fixture
async def token(server):
    return await server.token("support-agent", "alice")


@pytest.fixture
async def wire(server, token):
    async with wired(server.url, token) as wire:
        yield wire
