"""What every command does with its output, its warnings and its failures."""

import functools
import io
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from sparsewise.cli.shell_terms import in_shell_terms


def accept_any_character() -> None:
    """Files and pipes get UTF-8. A terminal keeps its own encoding, and escapes what that lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def show(*blocks: str) -> None:
    """Results, on standard output."""
    print("\n\n".join(map(harmless, filter(None, blocks))))


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps(_strict(result), indent=2, allow_nan=False))


def tell(*lines: str) -> None:
    """Anything that is not a result, on standard error."""
    for line in lines:
        print(harmless(line), file=sys.stderr)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The command with one line for each warning, and one message and status 2 for bad input."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            with _plain_warnings(), _compile_notice():
                command(*arguments, **options)
            sys.stdout.flush()
        except BrokenPipeError:  # Typer ends this quietly, as it does Ctrl-C
            raise
        except (ValueError, OSError, MemoryError) as error:
            tell(f"Error: {_explain(error)}")
            raise typer.Exit(2) from None

    return run


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer columns, levels or interactions."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return in_shell_terms(str(error))


@contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {in_shell_terms(str(message))}")
        yield


@contextmanager
def _compile_notice() -> Iterator[None]:
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                tell("Compiling for this machine. It takes up to a minute, and later runs reuse the result.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


def harmless(text: str) -> str:
    """The text with its line breaks kept, and its other control characters spelt out."""
    from sparsewise.report.summary import printable

    return "\n".join(map(printable, text.split("\n")))


def _strict(value: Any) -> Any:
    """Plain values, with null for NaN and infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
