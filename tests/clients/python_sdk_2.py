"""Makes the calls of a job with version 2 of the Python SDK, and prints what it saw. Usage: python_sdk_2.py JOB"""

import asyncio
import json
import sys

from mcp import Client
from mcp.client.oauth import BearerAuth
from mcp_types import ElicitResult


async def main(job):
    prompts, results = [], []

    async def elicit(context, params):
        prompts.append(params.message)
        return ElicitResult(**job["calls"][len(results)]["reply"])

    mode = "auto" if job["era"] == "2026" else "legacy"
    async with Client(job["url"], auth=BearerAuth(job["token"]), mode=mode, elicitation_callback=elicit) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        for call in job["calls"]:
            result = await client.call_tool(call["name"], call["arguments"])
            results.append(result.model_dump(mode="json", by_alias=True))
        print(json.dumps({"version": client.protocol_version, "tools": tools, "prompts": prompts, "results": results}))


asyncio.run(main(json.loads(sys.argv[1])))
