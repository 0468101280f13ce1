"""FastMCP as a proxy that checks a token and counts calls, over one upstream session."""

import os

import uvloop
from fastmcp import Client
from fastmcp.server import create_proxy
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier
from fastmcp.server.middleware.rate_limiting import RateLimitingMiddleware


async def main() -> None:
    auth = StaticTokenVerifier({os.environ["TOKEN"]: {"client_id": "bench", "scopes": []}})
    # Only a client that is already connected has its session reused.
    async with Client(os.environ["UPSTREAM"]) as client:
        proxy = create_proxy(client, auth=auth)
        proxy.add_middleware(RateLimitingMiddleware(max_requests_per_second=1_000_000))
        await proxy.run_http_async(
            host="127.0.0.1",
            port=int(os.environ["PORT"]),
            show_banner=False,
            log_level="error",
            json_response=True,
            stateless_http=True,
        )


uvloop.run(main())
