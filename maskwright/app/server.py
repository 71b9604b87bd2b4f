"""The page's addresses. Photos are asked for by number, so no request can name a file."""

import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi import Path as PathPart
from pydantic import BaseModel, Field

from maskwright.app.editor import Editor
from maskwright.app.guard import Guard
from maskwright.app.jobs import Jobs
from maskwright.app.project import Project
from maskwright.arrays import MAX_LABELS
from maskwright.errors import InputError
from maskwright.files.masks import label_colour
from maskwright.pipelines.segment import Segmenter

STATIC = Path(__file__).parent / "static"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_SIDES = {"screen": 2048, "full": 8192}

Length = Annotated[float, Field(ge=-1e6, le=1e6)]


class Stroke(BaseModel):
    value: int = Field(ge=0, le=MAX_LABELS)
    width: Length
    points: list[tuple[Length, Length]] = Field(min_length=1, max_length=100_000)


class ExportChoice(BaseModel):
    format: str
    grow: int = 0
    invert: bool = False
    smooth: bool = False


def create_server(project: Project, segmenter: Segmenter, guard: Guard) -> FastAPI:
    """Return the application that serves the page under `/<guard.token>/`."""
    editor = Editor(project, segmenter)
    jobs = Jobs(project, segmenter, editor.canvas)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        jobs.open()
        yield
        jobs.close()

    def explain(_: Request, error: Exception) -> Response:
        return _json({"error": str(error)}, 400)

    server = FastAPI(openapi_url=None, lifespan=lifespan)
    server.middleware("http")(guard)
    server.add_exception_handler(InputError, explain)
    server.add_exception_handler(OSError, explain)
    for routes in (_set_routes(project, jobs), _photo_routes(editor, jobs), _static_routes()):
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


def _set_routes(project: Project, jobs: Jobs) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/set")
    def describe() -> Response:
        photos = project.photos
        return _json(
            {
                "name": photos.root.resolve().name,
                "out": str(project.out),
                "photos": [
                    {"name": p.name, "width": p.shape[1], "height": p.shape[0]} for p in photos
                ],
                "unreadable": list(photos.failed.values()),
                "colours": ["#" + bytes(label_colour(i)).hex() for i in range(MAX_LABELS + 1)],
            }
        )

    @routes.get("/state")
    def state(since: int = -1, look: bool = False) -> Response:
        """Return the job, and the photos that changed after revision `since`."""
        job = vars(jobs.status).copy()  # first: a finished job's photos are then all listed
        if look:
            project.look(range(len(project.entries)))
        with project.lock:
            changed = {i: e.describe() for i, e in enumerate(project.entries) if e.revision > since}
            rest = {"revision": project.revision, "outdated": len(project.outdated())}
        return _json({"job": job, "unprepared": jobs.unprepared, "photos": changed, **rest})

    @routes.post("/apply", status_code=204)
    def apply() -> None:
        jobs.apply()

    @routes.post("/export", status_code=204)
    def export(choice: ExportChoice) -> None:
        jobs.export(choice.format, choice.grow, choice.invert, choice.smooth)

    @routes.post("/cancel", status_code=204)
    def cancel() -> None:
        jobs.cancel()

    return routes


def _photo_routes(editor: Editor, jobs: Jobs) -> APIRouter:
    routes = APIRouter(prefix="/api/photos/{index}")
    in_set = PathPart(ge=0, lt=len(editor.project.photos))

    @routes.get("/thumbnail")
    def thumbnail(index: int = in_set) -> Response:
        return _jpeg(editor.thumbnail(index))

    @routes.get("/picture")
    def picture(index: int = in_set, size: Literal["screen", "full"] = "screen") -> Response:
        return _jpeg(editor.picture(index, _SIDES[size]))

    @routes.get("/view")
    def view(index: int = in_set) -> Response:
        return _json(editor.view(index))

    @routes.post("/prepare", status_code=204)
    def prepare(index: int = in_set) -> None:
        jobs.make_way()
        editor.prepare(index)
        jobs.make_way()

    @routes.post("/stroke")
    def stroke(stroke: Stroke, index: int = in_set) -> Response:
        jobs.make_way()
        editor.paint(index, stroke.value, stroke.points, stroke.width)
        return _json(editor.view(index))

    @routes.post("/{action}")
    def act(
        action: Literal["undo", "redo", "keep", "empty", "unmark"], index: int = in_set
    ) -> Response:
        jobs.make_way()
        editor.act(index, action)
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
