"""A system stored in format 1 must open and translate alike in every later release."""

import json
import shutil

import pytest

from hybridmt_ray import System, UserError
from hybridmt_ray.options import Options


@pytest.fixture
def copy(stored_system, tmp_path):
    return shutil.copytree(stored_system, tmp_path / "moved")


def test_the_stored_system_gives_its_recorded_translations(stored_system, copy):
    system = System.load(copy)
    cases = json.loads(stored_system.with_suffix(".json").read_bytes())
    assert len(cases) == 12
    for case in cases:
        assert system.translate(case["sources"], **case["options"]) == case["translations"]


def test_a_system_holds_no_pickle(stored_system):
    kinds = {path.suffix for path in stored_system.rglob("*") if path.is_file()}
    assert kinds <= {".json", ".npy", ".safetensors", ".spm"}


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "system.json").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match=r"format version 2.*Upgrade"):
        System.load(copy)


def test_any_missing_or_altered_file_is_named(copy):
    for path in [path for path in copy.rglob("*") if path.is_file()]:
        whole = path.read_bytes()
        for damage in (bytes([whole[0] ^ 1]) + whole[1:], whole[: len(whole) // 2], None):
            path.unlink() if damage is None else path.write_bytes(damage)
            with pytest.raises(UserError, match=path.name):
                System.load(copy)
        path.write_bytes(whole)


def test_rows_without_words_pass_through(stored_system):
    results = System.load(stored_system).translate_rows([None, "", " ", "—"])
    assert [result.text for result in results] == [None, "", " ", "—"]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("Van 12.", {}, "Pass a list"),
        ([12], {}, "Row 1 is int"),
        (["Van 12."], {"preset": "quick"}, "Unknown preset 'quick'"),
    ],
)
def test_a_callers_mistake_is_named(stored_system, texts, options, message):
    with pytest.raises(UserError, match=message):
        System.load(stored_system).translate(texts, **options)


@pytest.mark.parametrize("engine", ["hybrid", "smt", "nmt"])
def test_unfamiliar_text_gets_a_low_confidence(stored_system, tiny_corpus, engine):
    familiar = (tiny_corpus / "test.vi").read_text(encoding="utf-8").splitlines()
    strange = ["Hôm qua bà tôi nấu phở rất ngon cho cả nhà.", "Đội bóng thắng trận chung kết."]
    results = System.load(stored_system).translate_rows(familiar + strange, Options(engine=engine))
    confidence = [result.confidence for result in results]
    assert 0 <= min(confidence) <= max(confidence) <= 1
    assert max(confidence[-2:]) < min(0.4, sum(confidence[:-2]) / len(familiar) - 0.2)
