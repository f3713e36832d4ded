import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.nmt import toy

pytest.importorskip("triton")

BARE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["ray", "MeCab", "pydantic", "ctranslate2", "langcodes"]))
runpy.run_module("benchmarks.nmt_gpu", run_name="__main__")
"""


def test_the_gpu_script_runs_every_stage_on_a_bare_machine(tmp_path):
    for part in ("train", "dev", "test"):
        for lang, side in zip(toy.LANGS, zip(*toy.sentences(100, 0), strict=True), strict=True):
            (tmp_path / f"{part}.{lang}").write_text("\n".join(side), "utf-8")
    subprocess.run(
        [sys.executable, "-c", BARE, tmp_path, *toy.LANGS, tmp_path / "out", "--rehearse"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1"},
        check=True,
    )
    results = json.loads((tmp_path / "out" / "results.json").read_bytes())
    assert max(results["kernel errors"].values()) < 1e-3
    for decoder in ("torch", "Triton", "transformers", "torch, BERT-fused"):
        assert results[f"toy: {decoder}"]["sentences/s"] > 0
