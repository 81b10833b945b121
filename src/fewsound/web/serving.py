"""Starting the server."""

import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote

import uvicorn

from fewsound.common.errors import FewsoundError, check_count
from fewsound.web.app import create_app
from fewsound.web.guard import is_loopback
from fewsound.web.workspace import Workspace

_SHORTEST_TOKEN = 16


def serve(workspace: Workspace, host: str, port: int, token: str | None, announce: Callable[[str], None]) -> None:
    """Runs until interrupted. `announce` is given the page's address, once it can be opened."""
    check_count("port", port, 0, 65_535)
    token = token or os.environ.get("FEWSOUND_TOKEN") or None
    if token is None and not is_loopback(host):
        raise FewsoundError(
            f"serving on {host} lets other computers reach your audio, so it needs a token; "
            f"set FEWSOUND_TOKEN or pass --token, such as {secrets.token_urlsafe(18)}"
        )
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise FewsoundError(f"a token needs at least {_SHORTEST_TOKEN} characters")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FewsoundError(f"cannot listen on {host} port {port} ({error.strerror}); try another --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = f"[{host}]" if ":" in host else host
    with listener, workspace, suppress(KeyboardInterrupt):
        announce(f"http://{name}:{listener.getsockname()[1]}/{f'?token={quote(token)}' if token else ''}")
        uvicorn.Server(uvicorn.Config(create_app(workspace, token), log_level="warning", access_log=False)).run(
            [listener]
        )
