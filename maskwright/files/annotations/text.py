"""Numbers and lines in annotation files."""

from math import isfinite
from pathlib import Path
from typing import Any

from maskwright.errors import InputError


def whole(value: Any) -> int:
    """Return the integer that is written as 1, 1.0 or "1". Anything else is a `ValueError`."""
    if isinstance(value, int):
        return value
    if not float(value).is_integer():
        raise ValueError(f"{value} is not a whole number")
    return int(value) if str(value).strip().isdecimal() else int(float(value))


def identifier(value: Any) -> int | str:
    """Return an id in a form that is equal however it was written."""
    try:
        return whole(value)
    except (TypeError, ValueError):
        return str(value).strip()


def score_of(entry: dict[str, Any]) -> float:
    """Return an annotation's score, which is 1 if it has none."""
    score = 1.0 if entry.get("score") is None else float(entry["score"])
    if not isfinite(score):
        raise ValueError(f"a score is {score}")
    return score


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it again, as UTF-8") from None
