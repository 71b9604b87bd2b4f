"""Taking over an OUT that Maskwright 0.1 wrote, whose state is one JSON file for each photo.

Masks, strokes and frames stay where they are. That version kept no copy of the priors, so the
masks of the marked photos stand for them. It kept no record of exports, so those are the user's.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maskwright.errors import InputError
from maskwright.files.marks import Marks
from maskwright.files.output import read_json
from maskwright.objects import Category, Mark
from maskwright.workspace.batch import note_work
from maskwright.workspace.classes import add_classes, classes_of, legend_of, pack_class
from maskwright.workspace.marks import STROKES
from maskwright.workspace.results import MASKS, Results
from maskwright.workspace.store import Store, data_digest, digest_of, file_digest

if TYPE_CHECKING:
    from maskwright.workspace.project import Workspace

_FOLDERS = {"saliency": "maps"}


def old_recipe(store: Store, folder: str = MASKS) -> dict[str, Any] | None:
    """Return what the old run in a folder was made from, until a new run has taken it over."""
    recipe = store["old"].get("recipe")
    is_here = recipe and _FOLDERS.get(recipe["command"], MASKS) == folder
    return recipe if is_here else None


def adopt_files(store: Store) -> None:
    """Note which files the old version wrote, and its classes and settings."""
    if store["old"] or not (store.hidden / "run.json").exists():
        return
    run, records = read_json(store.hidden / "run.json"), _records(store)
    for record in records.values():
        if record["result"] and record["digest"]:
            store.put("written", record["result"], [record["digest"]])
    for name in ("report.json", "report.html"):
        if content := store.content(name):
            store.put("written", name, [content])
    if (note := store.hidden / "frames.json").exists():
        names = read_json(note)["names"]
        stems = [Path(name).stem for name in names]
        store.put("run", "frames", {"chosen": stems, "times": dict.fromkeys(stems)})
        masked = {record["photo"] for record in records.values()}
        for name in (f"frames/{name}" for name in names):
            if (path := store.out / name).exists():
                is_older = path.stat().st_mtime_ns <= note.stat().st_mtime_ns
                if is_older or _sample_digest(path) in masked:
                    store.put("written", name, [store.content(name)])
    recipe = run["recipe"]
    if recipe["command"] in ("segment", "app"):
        settings = {key: recipe[key] for key in ("quality", "cut") if key in recipe}
        is_automatic = not (recipe.get("priors") or recipe.get("strokes"))
        store.put("run", "settings", settings | {"track": False, "automatic": is_automatic})
    with suppress(InputError, KeyError, TypeError, ValueError):
        rows = read_json(store.out / "report.json")["labels"]
        colours = [tuple(bytes.fromhex(row["colour"][1:])) for row in rows]
        pairs = zip(rows, colours, strict=True)
        add_classes(store, [Category(row["label"], row["name"], rgb) for row, rgb in pairs])  # type: ignore[arg-type]
    store.put("old", "id", run["id"])
    store.put("old", "recipe", recipe)


def adopt_records(results: Results) -> dict[int, dict[str, Any]]:
    """Give the old results records. Return the old ones of those whose run is OUT's latest."""
    store, latest = results.store, {}
    if not old_recipe(store, results.folder) or store["old"].get("is_adopted"):
        return {}
    records = _records(store)
    for index in results.indices:
        photo = results.photos[index]
        key = data_digest(f"{photo.name}/{photo.stem}".encode(errors="backslashreplace"))
        old = records.get(key)
        if not old or old["result"] not in (None, results.name_of(index)):
            continue
        is_same = photo.path.exists() and old["photo"] == _sample_digest(photo.path)
        payload = old["payload"] if isinstance(old["payload"], dict) else {}
        known = classes_of(store)
        numbers = payload.get("labels") or list(known) or [1]
        palette = [pack_class(known.get(n) or Category.numbered(n)) for n in numbers]
        store.put("palettes", digest_of(palette)[:8], palette)
        record = {
            "photo": results.source.digest(index) if is_same else "another",
            "origin": None,
            "mark": None,
            "file": old["result"],
            "content": old["result"] and (old["digest"] or results.content(index)),
            "extra": [],
            "facts": old["facts"],
            "classes": [] if old["facts"].get("empty") else numbers,
            "palette": digest_of(palette)[:8],
            "details": key,
            "objects": "",
        }
        store.put(results.records, photo.name, record)
        if is_same and old["run"] == store["old"]["id"]:
            latest[index] = old
    return latest


def adopt_results(workspace: "Workspace") -> None:
    """Take over the masks and marks of an old command, or of the old page."""
    store, results = workspace.store, workspace.results
    recipe = old_recipe(store)
    if not recipe or store["old"].get("is_adopted"):
        return
    workspace.source.claim_frames()
    latest = adopt_records(results)
    if recipe["command"] not in ("segment", "app"):
        run = {"command": recipe["command"], "origin": "old", "painted": digest_of({}, {})}
        store.put("run", MASKS, {**run, "recipe": {}, "order": None})
    marks = Marks(legend_of(()), [])
    for index, old in latest.items():
        is_prior = old["facts"].get("prior") and not old["payload"]  # the page gave a payload
        if is_prior and not workspace.strokes_path(index).exists():
            with suppress(InputError):
                marks.marks[index] = Mark(results.objects(index))
                marks.sources[index] = [store.out / results.name_of(index)]
    workspace.marks.give(marks, replaces_strokes=False)
    vouch(results, _up_to_date(workspace, recipe, latest), workspace.marks.digest)
    note_work(results, workspace.stale())
    store.put("old", "is_adopted", True)


def _up_to_date(
    workspace: "Workspace", recipe: dict[str, Any], latest: dict[int, dict[str, Any]]
) -> list[int]:
    """Return the photos whose old results were made from the strokes that OUT holds now."""
    store, photos = workspace.store, workspace.photos
    painted = [index for index in range(len(photos)) if workspace.marks.kind(index) == STROKES]
    files = sorted((photos[i].name, file_digest(workspace.strokes_path(i))) for i in painted)
    now = data_digest(ascii(files).encode())
    note = read_json(store.hidden / "page.json") if (store.hidden / "page.json").exists() else {}
    if note.get("run") == store["old"]["id"]:  # the old page had copied the priors into strokes
        is_unmended = note["marks"] == now
    else:
        is_unmended = {name for name, _ in files} <= set(recipe.get("strokes", ()))
    return [
        index
        for index, old in latest.items()
        if (old["payload"]["marks"] == now if isinstance(old["payload"], dict) else is_unmended)
    ]


def is_mixed(store: Store) -> bool:
    """Tell whether an old run that nothing has taken over replaced only some of the masks."""
    is_taken_over = store["old"] and (not old_recipe(store) or store["old"].get("is_adopted"))
    if is_taken_over or not (store.hidden / "run.json").exists():
        return False
    run, records = read_json(store.hidden / "run.json"), _records(store).values()
    made_from = {  # the page noted its marks in each payload
        (record["run"], isinstance(record["payload"], dict) and record["payload"].get("marks"))
        for record in records
        if record["run"] == run["id"] or record["result"] in run["stale"]
        if str(record["result"]).startswith(f"{MASKS}/") and (store.out / record["result"]).exists()
    }
    return len(made_from) > 1


def vouch(
    results: Results, indices: list[int], mark_of: Callable[[int], str | None] = lambda _: None
) -> None:
    """Record that these results follow from the marks and settings as they are now."""
    for index in indices:
        name = results.photos[index].name
        made_from = {"origin": results.origin(index), "mark": mark_of(index)}
        results.store.put(results.records, name, results.store[results.records][name] | made_from)


def old_differences(
    recipe: dict[str, Any], marks: Marks, names: list[str], files: list[Path]
) -> list[str]:
    """Return in what these marks differ from an old run's. `files` are its video and model."""
    sources = {names[index]: paths for index, paths in marks.sources.items()}
    priors, strokes = recipe.get("priors", []), recipe.get("strokes", [])
    if sources.keys() != {*priors, *strokes}:
        return ["priors or strokes"]
    paths = [*(sources[name][0] for name in priors), *(sources[name][-1] for name in strokes)]
    found = file_digest(*paths, *(photo.path for photo in marks.outside), *files)
    return [] if found == recipe["input files"] else ["input files"]


def retire(store: Store) -> None:
    """Note that a new run has taken the old one's place."""
    store.put("old", "recipe", None)


def _records(store: Store) -> dict[str, dict[str, Any]]:
    records = {}
    for path in (store.hidden / "photos").glob("*.json"):
        with suppress(InputError):
            if "run" in (record := read_json(path)):
                records[path.stem] = record | {"pictures": None}
    return records


def _sample_digest(path: Path) -> str:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(2**14)
        file.seek(size // 2)
        return data_digest(b"%d" % size + head + file.read(2**14))
