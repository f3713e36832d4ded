import json
import os
import subprocess
import sys

import pytest

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.conversion import convert
from hybridmt_ray.nmt.pretrained import import_model
from hybridmt_ray.nmt.vocabulary import Vocabulary
from tests.nmt import toy

SCORE = """
import json, sys, ctranslate2
pieces = json.load(sys.stdin)
print(ctranslate2.Translator(sys.argv[1]).score_batch([pieces], [pieces])[0].log_probs)
"""


def log_probabilities(converted, pieces):
    """In a process of its own, because the instruction set is chosen once."""
    without_vnni = {"ONEDNN_MAX_CPU_ISA": "AVX2", "CT2_USE_MKL": "0"}
    command = [sys.executable, "-c", SCORE, converted]
    printed = subprocess.check_output(
        command, input=json.dumps(pieces), text=True, env=os.environ | without_vnni
    )
    return json.loads(printed)


def test_whole_numbers_do_not_overflow_on_a_processor_without_vnni(make_marian, tmp_path):
    import_model(str(make_marian()[0]), None, toy.LANGS, tmp_path / "nmt")
    (direction,) = stored.read_directions(tmp_path / "nmt")
    model = tmp_path / "nmt" / direction.model
    pieces = Vocabulary.load(model).target.pieces[10:30]
    scores = {}
    for kind in ("int8", "float32"):
        convert(model, tmp_path / kind, kind)
        scores[kind] = log_probabilities(tmp_path / kind, pieces)
    assert scores["int8"] == pytest.approx(scores["float32"], abs=0.3)
