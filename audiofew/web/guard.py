"""Admits only the user's own page: it checks each request's token, host, origin and size."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 200_000_000
LOOPBACK_HOST = re.compile(r"(?i)(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # a tunnel has any port
RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class GuardMiddleware:
    """Runs before routing, so that unknown paths and methods are refused like known ones."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and (refusal := self._find_refusal(HTTPConnection(scope))):
            status_code, message = refusal
            app = JSONResponse({"message": message}, status_code)
        await app(scope, receive, send_with_headers)

    def _find_refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers = request.headers
        is_api = request.scope["path"].lstrip("/").partition("/")[0] == "api"
        if is_api and not self._has_token(request):
            return 401, "The token is missing or wrong. Open the address that the server printed."
        host = headers.get("host", "")
        if not LOOPBACK_HOST.fullmatch(host):
            return 403, "The Host header must be 127.0.0.1 or localhost."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "Requests from other origins are refused."
        if "transfer-encoding" in headers:
            return 411, "A request with a body needs a Content-Length header."
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return 413, f"An upload may have at most {MAX_UPLOAD_BYTES // 10**6} MB."
        return None

    def _has_token(self, request: HTTPConnection) -> bool:
        header_token = request.headers.get("authorization", "").partition(" ")[2]
        token = header_token or request.query_params.get("token", "")
        return secrets.compare_digest(token.encode(errors="replace"), self._token)
