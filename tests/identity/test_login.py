"""A whole authorization-code login: the SDK's OAuth client, a real provider, and a confirmed write."""

import asyncio
import os
import re
import shutil
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings

from support.actors import Person
from support.issuers import AUDIENCE
from support.processes import started
from support.servers import ERAS, Agent
from support.wire import PATIENCE_SECONDS, move

pytestmark = pytest.mark.anyio
FOLDER = Path(__file__).parent / "provider"


@pytest.fixture(scope="module")
def issuer():
    if not (shutil.which("node") and (FOLDER / "node_modules/oidc-provider").exists()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Node.js, and `npm install --ignore-scripts` in tests/identity/provider")
    with started(FOLDER / "provider.js", program=["node"]) as running:
        yield running.url()


async def sign_in(url, name):
    """What a person does in a browser: fill in the login form, then consent."""
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False, timeout=PATIENCE_SECONDS) as browser:
        page = await browser.get(url)
        for fields in ({"prompt": "login", "login": name, "password": "any"}, {"prompt": "consent"}):
            action = re.search(r'<form[^>]* action="([^"]+)"', page.text)
            assert action, page.text
            page = await browser.post(page.url.join(action[1]), data=fields)


@pytest.mark.parametrize("era", ERAS)
async def test_a_login_ends_in_a_confirmed_write(issuer, trusting, shop, shop_database, era):
    shop.replace("manifests/clients.yaml", "grants:", "clientIds: [desk-app]\ngrants:")
    manifest = f"""\
        kind: Issuer
        name: staff
        url: {issuer}
        audience: {AUDIENCE}
        claims: {{roles: groups, org: org_id}}
        tenant: {{fixed: acme}}
        userWhen: claims.sub != claims.client_id
        roleMap: {{Support Desk: support}}
        """
    person = Person()
    async with trusting(manifest) as hub, asyncio.timeout(PATIENCE_SECONDS), asyncio.TaskGroup() as browsers:

        async def open_url(url):
            browsers.create_task(sign_in(url, "ann"))

        registered = ServerSettings(
            client=RegisteredClient(issuer=issuer, client_id="desk-app"),
            redirect_uri="http://127.0.0.1:0/callback",
            allow_fixed_redirect_uri=True,
        )
        auth = BrowserAuth(
            "Desk",
            server_settings={hub.server.url: registered},
            open_url=open_url,
        )
        async with Client(hub.server.url, auth=auth, mode=ERAS[era], elicitation_callback=person.elicit) as client:
            assert (await Agent(client)("invoke", **move()))["status"] == "SUCCESS"
    assert len(person.prompts) == 1
    assert shop_database.rows("SELECT city, updated_by FROM orders WHERE id = 1001") == [("Bergen", "ann")]
