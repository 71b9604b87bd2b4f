"""`maskwright app`."""

from typing import Annotated, Literal

from typer import Option

from maskwright.cli import options


def app(
    photos: options.Photos,
    out: options.Out,
    port: Annotated[int, Option(metavar="N", help="The port. By default, any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in the default browser.")] = True,
    quality: Annotated[
        Literal["fast", "balanced", "best"], Option(help="Trade time for accuracy.")
    ] = "balanced",
    device: options.Device = None,
    weights: options.Weights = None,
) -> None:
    """Paint, review and correct a set's masks on a local page.

    Strokes are saved in OUT/strokes as you draw them, and masks in OUT/masks. Give the same OUT
    again to go on where you stopped.
    """
    import threading
    import webbrowser
    from contextlib import suppress

    from maskwright.app.guard import Guard
    from maskwright.app.project import Project
    from maskwright.app.server import create_server, listen, serve
    from maskwright.cli.console import say, say_failed
    from maskwright.files.photos import find_photos
    from maskwright.models.dino import load_backbone
    from maskwright.pipelines.segment import Segmenter

    found = find_photos(photos, exclude=[out])
    say_failed(found.failed)
    with listen(port) as listener:
        load_backbone(device, weights)  # a download, or its failure, belongs in the terminal
        segmenter = Segmenter(found.arrays(), found.previews(), quality, device, weights)
        guard = Guard()
        server = create_server(Project(found, out), segmenter, guard)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(f"{address}/{guard.token}/", flush=True)
        say("Open that address to mark the photos. Your work is saved as you go; Ctrl-C stops.")
        if browser:  # on a thread, as some browsers do not return until they are closed
            ticket = f"{address}/{guard.ticket}"
            threading.Thread(target=webbrowser.open, args=(ticket,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            serve(server, listener)
