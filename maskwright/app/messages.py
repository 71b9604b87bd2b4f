"""Errors in the page's words: without folders, error numbers or a command's options."""

import re
from collections.abc import Iterable
from os import sep
from pathlib import Path

from maskwright.errors import InputError

_OPTION = re.compile(r"(?<!\S)--([a-z][\w-]*)")


def in_page_words(error: Exception | str, folders: Iterable[Path]) -> str:
    """Return an error's sentence, in which files inside `folders` go by their names there."""
    if isinstance(error, FileExistsError | NotADirectoryError | IsADirectoryError):
        text = f"{error.filename2 or error.filename}: it is in the way; move or rename it"
    elif isinstance(error, OSError):
        place = f"{error.filename2 or error.filename}: " if error.filename else ""
        text = f"{place}{error.strerror or error}"
    elif isinstance(error, InputError | str):
        text = str(error)
    else:
        return "That failed. The terminal says why."
    names = {str(form) for path in folders for form in (path, path.absolute(), path.resolve())}
    for name in sorted(names, key=len, reverse=True):
        text = re.sub(rf"(?<![^\s(]){re.escape(name + sep)}", "", text)
    cause, *remedies = text.split("; ")
    clauses = [_OPTION.sub(r"\1", cause), *(one for one in remedies if not _OPTION.search(one))]
    return "; ".join(clauses).removesuffix(".") + "."
