"""Where compiled kernels are kept, tried on copies of the package in new processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from hybridmt_ray import compiled

KERNEL = """
from hybridmt_ray.compiled import kernel
from hybridmt_ray.toy.constant import VALUE

@kernel
def value():
    return VALUE
"""
RUN = "from hybridmt_ray.toy.kernel import value; print(value(), len(value.stats.cache_hits))"


def install(folder, value):
    toy = folder / "hybridmt_ray" / "toy"
    toy.mkdir(parents=True)
    shutil.copy(compiled.__file__, toy.parent)
    (toy.parent / "__init__.py").touch()
    (toy / "constant.py").write_text(f"VALUE = {value}")
    (toy / "kernel.py").write_text(KERNEL)
    return folder


def run(folder, cache):
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", RUN]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    )


def test_copies_share_machine_code_until_an_imported_constant_changes(tmp_path):
    first = install(tmp_path / "first", 1)
    files = sorted(first.rglob("*"))
    assert run(first, tmp_path / "cache").stdout == "1 0\n"
    assert sorted(first.rglob("*")) == files
    assert run(install(tmp_path / "copy", 1), tmp_path / "cache").stdout == "1 1\n"
    assert run(install(tmp_path / "changed", 2), tmp_path / "cache").stdout == "2 0\n"


def test_an_unwritable_cache_costs_only_a_warning(tmp_path):
    result = run(install(tmp_path, 1), Path(__file__) / "not a folder")
    assert result.stdout == "1 0\n"
    assert "XDG_CACHE_HOME" in result.stderr
