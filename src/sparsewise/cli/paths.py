"""Refusing an output path before any work is done."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def check_outputs(outputs: dict[str, str | None], inputs: Iterable[str | Path] = ()) -> None:
    """Raise ValueError unless each option's path can be written, and is neither an input nor another output."""
    taken = {_identity(Path(path).expanduser()): "an input" for path in inputs}
    for stream, role in ((sys.stdin, "an input"), (sys.stdout, "standard output")):
        with suppress(OSError, AttributeError):  # it may be closed, or no file at all
            status = os.fstat(stream.fileno())
            taken.setdefault((status.st_dev, status.st_ino), role)
    for option, name in outputs.items():
        if name is None:
            continue
        path = Path(name).expanduser()
        if name == "-" or name.endswith(("/", os.sep)) or path.is_dir():
            raise ValueError(f"{option} needs the name of a file, and {name!r} is not one.")
        if path.exists() and not path.is_file():  # a pipe or a device has nothing to lose
            continue
        folder = path.resolve().parent
        if not folder.is_dir():
            raise ValueError(f"{option} cannot write {name!r}: there is no folder {str(folder)!r}.")
        if role := taken.get(_identity(path), ""):
            raise ValueError(f"{option} would overwrite {name!r}, which is also {role}. Choose another name.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"{option} cannot write {name!r}: permission is denied.")
        taken[_identity(path)] = f"the file for {option}"


def _identity(path: Path) -> object:
    """The same for every name and link of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()
