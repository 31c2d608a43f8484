"""ASGI middleware that makes vLLM ask for its API key on every route but health and metrics.

vLLM itself guards little more than /v1, and `/invocations` would give anyone a completion.
"""

import hmac
import os
from collections.abc import Awaitable, Callable
from typing import Any

Send = Callable[[dict[str, Any]], Awaitable[None]]

OPEN_PATHS = ("/health", "/metrics")


class RequireApiKey:
    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app
        self._key = os.environ["VLLM_API_KEY"].encode()

    async def __call__(self, scope: dict[str, Any], receive: object, send: Send) -> None:
        if scope["type"] == "lifespan" or self._is_allowed(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            headers = [(b"content-type", b"application/json"), (b"www-authenticate", b"Bearer")]
            await send({"type": "http.response.start", "status": 401, "headers": headers})
            await send({"type": "http.response.body", "body": b'{"error":"Unauthorized"}'})

    def _is_allowed(self, scope: dict[str, Any]) -> bool:
        scheme, _, key = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        # A browser sends no key with the request that asks whether it may call.
        is_preflight = scope.get("method") == "OPTIONS" and scope["path"].startswith("/v1/")
        has_key = scheme.lower() == b"bearer" and hmac.compare_digest(key, self._key)
        return scope["path"] in OPEN_PATHS or is_preflight or has_key
