"""What only a real process shows: its imports, its locale, its pipes and its signals."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from sparsewise.cli.terminal import guarded

COMMAND = [sys.executable, "-m", "sparsewise"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def run(line, **environment):
    """The standard output, and the top-level packages that were imported."""
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", **environment}
    result = subprocess.run(COMMAND + line.split(), capture_output=True, check=True, env=env, encoding="utf-8")
    return result.stdout, {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}


@pytest.mark.parametrize("line", ["--help", "fit --help", "reproduce --help", "--version"])
def test_help_imports_nothing_heavy(line):
    text, imported = run(line)
    assert "sparsewise" in text
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "scipy", "pyarrow"}


def test_a_fit_prints_any_name_in_any_locale_without_matplotlib_or_dask(homes):
    homes.rename(columns={"area": "面積"}).to_csv("homes.csv", index=False)
    text, imported = run("fit homes.csv -t price -m lasso", LC_ALL="C", PYTHONIOENCODING="ascii")
    assert "面積" in text
    assert not imported & {"matplotlib", "dask", "distributed", "jinja2"}


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("ending", ["closed pipe", "interrupt"])
def test_an_early_end_is_quiet(ending, shell, homes):
    shell("fit homes.csv -t price -m lasso --save model.sw")
    pd.concat([homes] * 1000).to_csv("many.csv", index=False)
    with subprocess.Popen([*COMMAND, "predict", "model.sw", "many.csv", "many.csv"], **PIPES) as process:
        assert process.stdout.readline() == b"prediction\n"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert not process.stderr.read().strip()
    assert process.returncode != 0


def test_compilation_is_announced_once(capsys):
    from numba import njit

    guarded(lambda: [njit(lambda x: x + 1)(value) for value in (1, 1.0)])()
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), err.split()[0]) == ("", 1, "Compiling")
