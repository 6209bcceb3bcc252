"""Drives the probe with the official MCP client: through `remit mcp`, or with a URL and a token, through /mcp."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import AsyncExitStack

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

URL, TOKEN = sys.argv[1:] or (None, None)
REMIT = os.environ["REMIT"]


def remit(*arguments):
    """What a person does, apart from the client."""
    remote = ["--url", URL] if URL else []
    env = {**os.environ, "REMIT_TOKEN": TOKEN or ""}
    return json.loads(subprocess.check_output([REMIT, "--json", *remote, *arguments], env=env))


async def connect(stack, mode):
    if URL:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120, trust_env=False)
        server = streamable_http_client(f"{URL}/mcp", http_client=await stack.enter_async_context(http))
    else:
        arguments = ["mcp", "agent.wasm", "--workspace", "work"]
        server = StdioServerParameters(command=REMIT, args=arguments, env=dict(os.environ))
    return await stack.enter_async_context(Client(server, mode=mode))


async def calls(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["probe"].output_schema["properties"]["result"] == {"type": "array"}
    done = await client.call_tool("probe", {"input": [{"get": "é"}]})
    assert not done.is_error and done.structured_content == {"result": ["é"]}, done
    blocked = await client.call_tool("probe", {"input": ["block"]})
    assert blocked.is_error and "ambiguous_goal" in blocked.content[0].text, blocked
    try:
        await client.call_tool("absent", {})
    except MCPError as error:
        assert error.code == -32602
    else:
        raise AssertionError("an absent tool answered")


async def approval(client):
    waiting = await client.call_tool("probe", {"input": [{"post": 1}]})
    envelope = waiting.meta["remit/run"]
    assert waiting.is_error and envelope["decision"] in waiting.content[0].text, waiting
    remit("approve", envelope["decision"])
    later = await client.call_tool("remit_get_run", {"run": envelope["run"]})
    assert later.structured_content["result"] == [1], later


async def cancellation(client):
    run = asyncio.get_running_loop().create_future()

    async def progress(_done, _total, message):
        if message.startswith("run_") and not run.done():
            run.set_result(message.split(":")[0])

    steps = [{"get": 1}, {"sleep": 100_000}]
    call = asyncio.create_task(client.call_tool("probe", {"input": steps}, progress_callback=progress))
    await run
    call.cancel()
    ended = await client.call_tool("remit_get_run", {"run": run.result()})
    assert ended.structured_content["outcome"] == "cancelled", ended


async def main():
    for mode, revision in [("auto", "2026-07-28"), ("legacy", "2025-11-25")]:
        async with asyncio.timeout(300), AsyncExitStack() as stack:
            client = await connect(stack, mode)
            assert client.protocol_version == revision, client.protocol_version
            for check in (calls, approval, cancellation):
                await check(client)
    print("all held")


asyncio.run(main())
