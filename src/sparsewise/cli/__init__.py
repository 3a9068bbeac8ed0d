"""The command line. Until a command runs, it imports nothing heavier than Typer."""

from sparsewise.cli.commands import app
from sparsewise.cli.terminal import accept_any_character

__all__ = ["app", "main"]


def main() -> None:
    accept_any_character()
    app(prog_name="sparsewise")
