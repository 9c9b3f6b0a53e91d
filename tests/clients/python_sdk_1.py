"""Makes the calls of a job with version 1 of the Python SDK, and prints what it saw. Usage: python_sdk_1.py JOB"""

import asyncio
import json
import sys

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def main(job):
    prompts, results = [], []

    async def elicit(context, params):
        prompts.append(params.message)
        return ElicitResult(**job["calls"][len(results)]["reply"])

    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {job['token']}"}, timeout=60) as http,
        streamable_http_client(job["url"], http_client=http) as (reader, writer, _),
        ClientSession(reader, writer, elicitation_callback=elicit) as session,
    ):
        version = (await session.initialize()).protocolVersion
        tools = [tool.name for tool in (await session.list_tools()).tools]
        for call in job["calls"]:
            results.append((await session.call_tool(call["name"], call["arguments"])).model_dump(mode="json"))
    print(json.dumps({"version": version, "tools": tools, "prompts": prompts, "results": results}))


asyncio.run(main(json.loads(sys.argv[1])))
