"""`report.html`: the facts of `report.json` with pictures, in one file."""

import os
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader

MAX_CARDS = 1000

_NOT_FACTS = ("name", "result", "width", "height")
_HEADINGS = {"confidence": "least certain first", "-changed": "most changed first"}
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(
    report: dict[str, Any], pictures: Iterable[dict[str, bytes]], marks: Sequence[bytes] = ()
) -> str:
    """Return the page, given the JPEG files of the report's photos and of its first marks."""
    cards = [
        _card(*pair) for pair in islice(zip(report["photos"], pictures, strict=True), MAX_CARDS)
    ]
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        cards=cards,
        marks=[b64encode(jpeg).decode() for jpeg in marks],
        heading=_HEADINGS.get(report["order"], "in the run's order"),
        tags=Counter(tag for row in report["photos"] for tag in _tags(row)),
        wide=any(len(card["pictures"]) > 1 for card in cards),
        max_rows=MAX_CARDS,
    )


def _card(row: dict[str, Any], pictures: dict[str, bytes]) -> dict[str, Any]:
    figures = {
        key.replace("_", " "): _show(value)
        for key, value in row.items()
        if key not in _NOT_FACTS and not isinstance(value, bool | None)
        if (key, value) != ("objects", 1)
    }
    link = row["result"] and quote(os.fsencode(row["result"]))
    encoded = {caption: b64encode(jpeg).decode() for caption, jpeg in pictures.items()}
    return {"row": row, "pictures": encoded, "tags": _tags(row), "figures": figures, "link": link}


def _tags(row: dict[str, Any]) -> list[str]:
    return [key.replace("_", " ") for key, value in row.items() if value is True]


def _show(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1%}" if 0 <= value <= 1 else f"{value:.3g}"
    return str(value)
