"""Who may call, and with how much."""

import hashlib
import hmac
import ipaddress
from contextlib import suppress
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_UPLOAD_BYTES = 500 << 20
_MOST_OTHER_BYTES = 64 << 10
_UPLOAD_PATHS = ("/api/predict", "/api/detect", "/api/examples")
_COOKIE = "fewsound"
_LOCKED_PAGE = Path(__file__).with_name("static") / "locked.html"
_NEEDED_BY_LOCKED_PAGE = ("/style.css", "/icon.svg")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _same(given: str | None, wanted: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), wanted.encode())


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        # Browsers send a cookie to every port of a host, so it is not the token itself.
        self._pass = hashlib.sha256(f"cookie {token}".encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, received = MOST_UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else _MOST_OTHER_BYTES, 0
        too_large = f"the request is over {limit / 2**20:g} MB; use the command line for larger files"

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = HTTPConnection(scope)
        answer = self._stranger(request) or self._without_token(request)
        if answer is None and int(request.headers.get("content-length", 0)) > limit:
            answer = JSONResponse({"detail": too_large}, 413)
        await (answer or self._app)(scope, counted, hardened)

    def _stranger(self, request: HTTPConnection) -> Response | None:
        """Without a token, only a loopback name is served: another site can point its own name at this computer."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._token is None and not is_loopback(name):
            return JSONResponse({"detail": "this server answers only as localhost"}, 403)
        from_elsewhere = (
            request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"
        )
        # A proxy may rewrite the host. The browser's word then stands, but only where a token is asked for too.
        is_vouched_for = self._token is not None and request.headers.get("sec-fetch-site") == "same-origin"
        if from_elsewhere or not (is_vouched_for or origin in (None, f"http://{host}", f"https://{host}")):
            return JSONResponse({"detail": "other web sites may not call this server"}, 403)
        return None

    def _without_token(self, request: HTTPConnection) -> Response | None:
        if self._token is None or request.scope["path"] in _NEEDED_BY_LOCKED_PAGE:
            return None
        if request.scope["path"] == "/" and _same(request.query_params.get("token"), self._token):
            welcome = RedirectResponse("./", 303)
            welcome.set_cookie(_COOKIE, self._pass, httponly=True, samesite="lax", secure=request.url.scheme == "https")
            return welcome
        if _same(request.headers.get("authorization"), f"Bearer {self._token}") or _same(
            request.cookies.get(_COOKIE), self._pass
        ):
            return None
        if request.scope["path"] == "/":
            return HTMLResponse(_LOCKED_PAGE.read_bytes(), 401, {"WWW-Authenticate": "Bearer"})
        detail = "open the address that `fewsound serve` printed, or send `Authorization: Bearer TOKEN`"
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
