"""Lets only the page of this launch reach the server."""

import re
import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for an SSH tunnel
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Middleware. Every address starts with `token`, and Host and Origin must be the page's.

    A browser is started on `ticket` instead, which leads to the token once: other users of the
    machine can read a command line.
    """

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(18)
        self.ticket: str | None = secrets.token_urlsafe(18)

    async def __call__(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        host = request.headers.get("host", "")
        own_origin = f"http://{host}"
        key = request.scope["path"].removeprefix("/").split("/")[0].encode()
        if _LOOPBACK.fullmatch(host) and request.headers.get("origin", own_origin) == own_origin:
            if secrets.compare_digest(key, self.token.encode()):
                response = await proceed(request)
                response.headers.update(_HEADERS)
                return response
            if self.ticket and secrets.compare_digest(key, self.ticket.encode()):
                self.ticket = None
                return RedirectResponse(f"/{self.token}/")
        return PlainTextResponse("Open the address that `maskwright app` printed.", 403)
