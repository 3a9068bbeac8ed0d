"""The kernel cache, seen from fresh processes on a copy of the runtime."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sparsewise

CALLER = """from sparsewise.runtime.compiled import kernel
from sparsewise.toy.callee import constant

@kernel
def answer():
    return constant()
"""
CALLEE = """from sparsewise.runtime.compiled import routine

@routine
def constant():
    return {}
"""
PROGRAM = "from sparsewise.toy.caller import answer; print(answer(), sum(answer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "sparsewise"
    shutil.copytree(Path(sparsewise.__file__).parent / "runtime", root / "runtime")
    (root / "toy").mkdir()
    (root / "__init__.py").touch()
    (root / "toy" / "caller.py").write_text(CALLER)
    (root / "toy" / "callee.py").write_text(CALLEE.format(1))
    return root


def start(package, cache):
    environment = {**os.environ, "PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(cache)}
    return subprocess.Popen([sys.executable, "-Bc", PROGRAM], env=environment, stdout=subprocess.PIPE, text=True)


def finish(process):
    return process.communicate()[0].split()


def test_a_change_in_a_callee_is_never_run_stale(package, tmp_path):
    together = [start(package, tmp_path / "cache") for _ in range(3)]
    assert [finish(process)[0] for process in together] == ["1"] * 3
    assert finish(start(package, tmp_path / "cache")) == ["1", "1"]
    (package / "toy" / "callee.py").write_text(CALLEE.format(2))
    assert finish(start(package, tmp_path / "cache")) == ["2", "0"]
    assert not list(package.rglob("*.nbi"))  # so the install itself may be read-only


def test_kernels_run_where_no_cache_can_be_written(package, tmp_path):
    (tmp_path / "file").touch()
    assert finish(start(package, tmp_path / "file" / "cache")) == ["1", "0"]
