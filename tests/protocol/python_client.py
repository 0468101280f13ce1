"""Reads, proposes and confirms with the official Python client, and prints the results as JSON."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, mode: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['SLUICE_TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        await client.list_tools()
        read = await client.call_tool("get_contact", {"id": "c1"})
        proposal = await client.call_tool("rename_contact", {"id": "c1", "name": "Bea"})
        written = await client.call_tool("confirm_change", {"proposal_id": proposal.structured_content["proposal_id"]})
    json.dump([result.model_dump(mode="json", by_alias=True) for result in (read, written)], sys.stdout)


asyncio.run(main(*sys.argv[1:]))
