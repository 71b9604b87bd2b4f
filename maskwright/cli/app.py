"""`maskwright app`."""

from typing import Annotated, Literal

from typer import Option

from maskwright.cli import options


def app(
    photos: options.PhotosOrVideo,
    out: options.Out,
    port: Annotated[int, Option(metavar="N", help="The port. By default, any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in the default browser.")] = True,
    track: Annotated[
        bool | None,
        Option(help="Follow objects from frame to frame, as in segment.", show_default=False),
    ] = None,
    instances: Annotated[
        bool | None,
        Option(help="Keep the objects of one class apart, as in segment.", show_default=False),
    ] = None,
    everywhere: Annotated[
        bool | None, Option(help="The marked objects are in every photo.", show_default=False)
    ] = None,
    quality: Annotated[
        Literal["fast", "balanced", "best"] | None,
        Option(help="Trade time for accuracy. A new OUT starts with balanced."),
    ] = None,
    every: options.Every = None,
    frames: options.Frames = None,
    device: options.Device = None,
    weights: options.Weights = None,
) -> None:
    """Mark, review and correct masks on a local page.

    Marks are saved in OUT/strokes as you make them, and masks in OUT/masks. Give the same OUT
    again to go on where you stopped, with the same settings.
    """
    import threading
    import webbrowser
    from contextlib import suppress

    from maskwright.app.guard import Guard
    from maskwright.app.server import create_server, listen, serve
    from maskwright.cli.console import say, say_failed
    from maskwright.workspace import Runner, open_workspace

    settings = {
        "track": track,
        "instances": instances,
        "everywhere": everywhere,
        "quality": quality,
    }
    with (
        listen(port) as listener,
        open_workspace(photos, out, every=every, count=frames, **settings) as workspace,
    ):
        say_failed(workspace.photos.failed)
        runner, guard = Runner(workspace, device, weights), Guard()
        runner.load_models()  # a download, or its failure, belongs in the terminal
        server = create_server(runner, guard, photos.resolve().name)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(f"{address}/{guard.token}/", flush=True)
        say("Open that address to mark the photos. Your work is saved as you go; Ctrl-C stops.")
        if browser:  # on a thread, as some browsers do not return until they are closed
            ticket = f"{address}/{guard.ticket}"
            threading.Thread(target=webbrowser.open, args=(ticket,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            serve(server, listener)
