"""`serve`."""

from pathlib import Path

from fewsound.cli import options
from fewsound.cli.console import say
from fewsound.common.errors import require_extra


def serve(
    model: Path,
    /,
    *,
    audio: Path | None = None,
    port: int = 8000,
    host: str = "127.0.0.1",
    token: str | None = None,
    encoder: options.Encoder = None,
    kind: options.Kind = None,
    head: options.Head = None,
    slowdown: options.Slowdown = None,
    channel: options.Channel = None,
    time_pattern: options.TimePattern = None,
    time_zone: options.TimeZone = None,
) -> None:
    """Open a page on which to build a model, listen to its answers and correct them. Ctrl-C stops.

    Args:
        model: The model file. It is made with the first example, and saved after every change. If it exists,
            --encoder, --kind, --head and --slowdown change it, which the page can undo.
        audio: A folder of clips and recordings to review, or its index.
        port: The port to listen on; 0 takes any that is free.
        host: The address to listen on. Any but this computer's own needs a token.
        token: The secret that callers must give. FEWSOUND_TOKEN sets it without showing it to other users.
    """
    require_extra("web", "fastapi", "uvicorn", "python_multipart")
    from fewsound.web import serving
    from fewsound.web.workspace import Workspace

    workspace = Workspace(
        model,
        audio,
        encoder=encoder,
        kind=kind,
        head=head,
        slowdown=slowdown,
        channel=channel,
        time_pattern=time_pattern,
        time_zone=time_zone,
    )
    serving.serve(workspace, host, port, token, lambda address: say(f"Open {address}  (Ctrl-C stops)"))
