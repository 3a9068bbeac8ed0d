import json
import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from sparsewise.cli import app


@pytest.fixture
def homes(tmp_path, monkeypatch):
    """A table, which is also homes.csv in an empty working folder."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, 60).round(1),
            "district": np.tile(["north", "south", "west"], 20),
            "rooms": rng.integers(1, 7, 60),
            "age": rng.integers(0, 90, 60),
        }
    )
    frame["price"] = (2 * frame["area"] + 40 * (frame["district"] == "west") + rng.normal(0, 10, 60)).round(2)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("homes.csv", index=False)
    return frame


class Shell:
    """Runs a command line in this process."""

    def __call__(self, line, status=0, stdin=None):
        result = CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    def json(self, line, **options):
        return json.loads(self(f"{line} --json", **options).stdout, parse_constant=pytest.fail)

    def error(self, line):
        result = self(line, status=2)
        [message] = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
        assert not result.stdout
        return message


@pytest.fixture
def shell(homes):
    return Shell()
