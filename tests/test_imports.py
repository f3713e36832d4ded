"""Imports run one way, and the light entry points stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import hybridmt_ray

PACKAGE = Path(hybridmt_ray.__file__).parent
# A part may import only from the layers below its own.
LAYERS = [
    {"__main__"},
    {"cli", "__init__"},
    {"pipelines"},
    {"system", "config", "report", "demo"},
    {"steps", "vectrans"},
    {"nmt"},
    {"smt", "selection", "corpus"},
    {"engine"},
    {"text", "scoring", "manifest", "options", "storage"},
    {"compiled", "errors", "language_tags"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imports():
    """(importing part, imported module) for every import, those inside functions too."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_run_one_way():
    ours = {(part, name.split(".")[1]) for part, name in imports() if name.startswith("hybridmt_")}
    assert ("pipelines", "system") in ours
    assert {(a, b) for a, b in ours if a != b and DEPTH[a] >= DEPTH[b]} == set()


def test_only_pipelines_import_ray():
    assert {part for part, name in imports() if name.split(".")[0] == "ray"} == {"pipelines"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cli", {"numpy", "pyarrow", "pydantic", "ray", "torch"}),
        ("system", {"numba", "pydantic", "ray"}),
        ("steps.recipes", {"ctranslate2", "ray", "sacrebleu", "torch"}),
        ("nmt.engine", {"MeCab", "pydantic", "ray"}),
    ],
)
def test_an_entry_point_loads_only_what_it_needs(module, unwanted):
    program = f"import sys, hybridmt_ray.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert unwanted & set(loaded) == set()
