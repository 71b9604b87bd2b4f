"""The page's addresses. Photos are asked for by number, so no request can name a file."""

import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi import Path as PathPart
from pydantic import BaseModel, Field, StringConstraints

from maskwright.app.editor import Editor
from maskwright.app.gestures import ClassNumber, Corners, Gesture
from maskwright.app.guard import Guard
from maskwright.app.jobs import Jobs
from maskwright.app.overview import Overview
from maskwright.app.pictures import picture, thumbnail
from maskwright.errors import InputError
from maskwright.files.exports import ExportOptions, check_options
from maskwright.objects import Category
from maskwright.workspace import Runner

STATIC = Path(__file__).parent / "static"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_SIDES = {"screen": 2048, "full": 8192}

Action = Literal["undo", "redo", "keep", "empty", "unmark", "delete", "merge", "reclass"]


class Selection(BaseModel):
    ids: list[int] = []
    number: ClassNumber = 1


class Screen(BaseModel):
    view: Corners | None = None
    next: int | None = None  # the photo that is likely to be opened next


class NewClass(BaseModel):
    number: ClassNumber
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
    colour: str = Field(pattern="^#[0-9a-fA-F]{6}$")


class Switch(BaseModel):
    on: bool


class ExportChoice(BaseModel):
    format: str
    grow: int = 0
    invert: bool = False
    smooth: bool = False
    polygons: bool = False


def create_server(runner: Runner, guard: Guard, name: str) -> FastAPI:
    """Return the application that serves the page of the set `name` under `/<guard.token>/`."""
    editor, jobs = Editor(runner), Jobs(runner.workspace, runner)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        jobs.open()
        yield
        jobs.close()

    def explain(_: Request, error: Exception) -> Response:
        return _json({"error": jobs.explain(error)}, 400)

    server = FastAPI(openapi_url=None, lifespan=lifespan)
    server.middleware("http")(guard)
    server.add_exception_handler(InputError, explain)
    server.add_exception_handler(OSError, explain)
    for routes in (_set_routes(editor, jobs, name), _photo_routes(editor, jobs), _static_routes()):
        server.include_router(routes, prefix=f"/{guard.token}")
    return server


def listen(port: int) -> socket.socket:
    """Open a port on the loopback address: any free one for 0."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        raise InputError(f"--port {port}: it is in use or not allowed; choose another") from None


def serve(server: FastAPI, listener: socket.socket) -> None:
    """Answer requests until Ctrl-C."""
    uvicorn.Server(uvicorn.Config(server, log_level="warning")).run([listener])


def _set_routes(editor: Editor, jobs: Jobs, name: str) -> APIRouter:
    routes, workspace = APIRouter(prefix="/api"), editor.workspace
    overview = Overview(workspace, jobs.explain)

    @routes.get("/set")
    def describe() -> Response:
        return _json(overview.describe(name))

    @routes.get("/state")
    def state(since: int = -1, look: bool = False) -> Response:
        """Return the job, and the photos that changed after revision `since`."""
        job = vars(jobs.job).copy()  # first: a finished job's photos are then all listed
        if look:
            workspace.refresh()
        return _json({"job": job, "unprepared": jobs.unprepared, **overview.news(since)})

    @routes.post("/classes", status_code=204)
    def set_class(new: NewClass) -> None:
        if not (new.name and new.name.isprintable()):
            raise InputError("A class needs a name of letters, digits or signs")
        red, green, blue = bytes.fromhex(new.colour[1:])
        editor.set_class(Category(new.number, new.name, (red, green, blue)))

    @routes.post("/classes/remove", status_code=204)
    def remove_class(selection: Selection) -> None:
        workspace.remove_class(selection.number)

    @routes.post("/instances", status_code=204)
    def keep_apart(switch: Switch) -> None:
        workspace.configure(instances=switch.on)
        if workspace.has_instances() != switch.on:
            raise InputError("Some marks tell instances apart; merge their objects, or unmark them")

    @routes.post("/apply", status_code=204)
    def apply() -> None:
        jobs.apply()

    @routes.post("/export", status_code=204)
    def export(choice: ExportChoice) -> None:
        options = ExportOptions(**choice.model_dump(exclude={"format"}))
        check_options([choice.format], options)
        jobs.export(choice.format, options)

    @routes.post("/cancel", status_code=204)
    def cancel() -> None:
        jobs.cancel()

    return routes


def _photo_routes(editor: Editor, jobs: Jobs) -> APIRouter:
    routes = APIRouter(prefix="/api/photos/{index}")
    in_set = PathPart(ge=0, lt=len(editor.workspace.photos))

    @routes.get("/thumbnail")
    def small(index: int = in_set) -> Response:
        return _jpeg(thumbnail(editor.drawings, index))

    @routes.get("/picture")
    def large(index: int = in_set, size: Literal["screen", "full"] = "screen") -> Response:
        return _jpeg(picture(editor.workspace, index, _SIDES[size]))

    @routes.get("/view")
    def view(index: int = in_set) -> Response:
        return _json(editor.view(index))

    @routes.post("/prepare", status_code=204)
    def prepare(screen: Screen, index: int = in_set) -> None:
        jobs.make_way()
        editor.prepare(index, screen.view)
        jobs.make_way()
        if screen.next is not None and 0 <= screen.next < len(editor.workspace.photos):
            jobs.when_idle(partial(editor.prepare, screen.next, None))

    @routes.post("/preview")
    def preview(gesture: Gesture, index: int = in_set) -> Response:
        jobs.make_way()
        return _json(editor.preview(index, gesture))

    @routes.post("/stroke")
    def stroke(gesture: Gesture, index: int = in_set) -> Response:
        jobs.make_way()
        target = editor.draw(index, gesture)
        return _json(editor.view(index) | {"target": target})

    @routes.post("/{action}")
    def act(action: Action, selection: Selection, index: int = in_set) -> Response:
        jobs.make_way()
        editor.act(index, action, selection.ids, selection.number)
        return _json(editor.view(index))

    return routes


def _static_routes() -> APIRouter:
    routes = APIRouter()
    # Our own table of types: on Windows the system's may call a script plain text.
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in _TYPES}

    @routes.get("/")
    @routes.get("/{name}")
    def static(name: str = "index.html") -> Response:
        if name not in files:
            return Response(status_code=404)
        return Response(files[name].read_bytes(), media_type=_TYPES[files[name].suffix])

    return routes


def _json(value: Any, status: int = 200) -> Response:
    """Answer in ASCII, which also carries file names that are not valid Unicode."""
    text = json.dumps(value, separators=(",", ":"))
    return Response(text, status, {"Cache-Control": "no-store"}, "application/json")


def _jpeg(data: bytes) -> Response:
    return Response(data, 200, {"Cache-Control": "private, max-age=3600"}, "image/jpeg")
