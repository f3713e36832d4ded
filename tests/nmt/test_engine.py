import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import adaptation, conversion, quantized, shortlist, stored
from hybridmt_ray.nmt.engine import NmtEngine
from hybridmt_ray.text.segment import Segment
from tests.nmt import toy

PAIRS = toy.sentences(60, 2)
SEGMENTS = [Segment(source) for source, _ in PAIRS]


def first_texts(engine, segments=SEGMENTS):
    return [candidates[0].text for candidates in engine.translate(segments)]


def test_both_directions_are_learned_by_one_shared_model(trained):
    engines = [NmtEngine.load(trained, *langs) for langs in (toy.LANGS, toy.LANGS[::-1])]
    assert engines[0].model is engines[1].model
    assert stored.directions(trained) == {toy.LANGS, toy.LANGS[::-1]}
    for side, engine in enumerate(engines):
        texts = first_texts(engine, [Segment(pair[side]) for pair in PAIRS])
        assert sum(text == pair[1 - side] for text, pair in zip(texts, PAIRS, strict=True)) >= 54


def test_candidates_are_distinct_and_scored_as_forced_scoring_does(trained):
    engine = NmtEngine.load(trained, *toy.LANGS)
    found = engine.translate(SEGMENTS[:8], 5)
    for candidates in found:
        assert 1 < len(candidates) == len({text for text, _ in candidates}) <= 5
        assert candidates == sorted(candidates, key=lambda candidate: -candidate.score)
    scores = engine.score([(s.text, c[0].text) for s, c in zip(SEGMENTS, found, strict=False)])
    forced = scores["log_probability"] / scores["tokens"] ** engine.direction.length_penalty
    np.testing.assert_allclose([candidates[0].score for candidates in found], forced, atol=0.03)


def test_threads_do_not_change_the_result(trained):
    one, two = (NmtEngine.load(trained, *toy.LANGS, threads=count) for count in (1, 2))
    assert one.translate(SEGMENTS * 3, 2) == two.translate(SEGMENTS * 3, 2)


def test_nothing_in_gives_nothing_out(trained):
    engine = NmtEngine.load(trained, *toy.LANGS)
    assert engine.translate([]) == engine.translate([], strict=True) == []
    assert all(len(values) == 0 for values in engine.score([]).values())


def test_text_that_looks_special_is_text(trained):
    engine = NmtEngine.load(trained, *toy.LANGS)
    side = engine.model.vocabulary.source
    for text in ("</s>", "a >>en<< b", "<unk> <pad>"):
        (tokens,) = side.encode([text])
        assert side.decode(tokens) == text
        assert not set(tokens[:-1]) & set(side.reserved)
    for candidates in engine.translate([Segment("☃ ⁇ </s> >>en<<"), Segment("")], 4):
        assert candidates
        assert not any(mark in text for text, _ in candidates for mark in ("<unk>", "⁇", ">>"))


def test_a_source_too_long_for_the_converted_model_goes_to_torch(trained, monkeypatch):
    engine = NmtEngine.load(trained, *toy.LANGS)
    expected = first_texts(engine, SEGMENTS[:4])
    monkeypatch.setattr(quantized, "POSITIONS", 8)
    monkeypatch.setattr(quantized.Quantized, "search", None)
    assert first_texts(engine, SEGMENTS[:4]) == expected


def test_a_converted_model_needs_no_torch_and_leaves_the_folder_alone(trained):
    before = sorted(trained.rglob("*"))
    expected = first_texts(NmtEngine.load(trained, *toy.LANGS), SEGMENTS[:1])
    script = f"""
import sys, pathlib
from hybridmt_ray.nmt.engine import NmtEngine, Segment
engine = NmtEngine.load(pathlib.Path(sys.argv[1]), "en", "ja", device="cpu")
assert engine.translate([{SEGMENTS[0]!r}])[0][0].text == {expected[0]!a}
assert not {{"torch", "transformers", "ray", "pydantic", "MeCab"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, trained], check=True)
    assert sorted(trained.rglob("*")) == before


def test_two_conversions_may_race(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = trained / "bilingual"
    with conversion.converted(model, "name") as one, conversion.converted(model, "name") as other:
        assert (one / "model.bin").read_bytes() == (other / "model.bin").read_bytes()
    assert [path.name for path in (tmp_path / "hybridmt" / "ctranslate2").iterdir()] == ["name"]


def test_a_cache_that_cannot_be_written_is_done_without(trained, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    moved = shutil.copytree(trained, tmp_path / "moved")
    assert first_texts(NmtEngine.load(moved, *toy.LANGS), SEGMENTS[:1]) == [PAIRS[0][1]]


def test_the_alphabet_is_the_corpus_and_ascii(trained):
    alphabet = stored.alphabet(trained, *toy.LANGS)
    assert set("軸ばQ7%~ ") <= alphabet
    assert not set("☃▁⁇（") & alphabet


def test_mistakes_name_the_remedy(trained):
    with pytest.raises(UserError, match="--nmt-back-from"):
        NmtEngine.load(trained, "en", "de")
    if not torch.cuda.is_available():
        with pytest.raises(UserError, match="--device auto"):
            NmtEngine.load(trained, *toy.LANGS, device="gpu")


def test_scores_agree_whichever_runtime_takes_the_list(trained, monkeypatch):
    engine = NmtEngine.load(trained, *toy.LANGS, device="cpu")
    pairs = [(source, target) for source, _ in PAIRS[:6] for _, target in [*PAIRS, ("", "☃")]]
    parts = [engine.score(pairs[start : start + 100]) for start in range(0, len(pairs), 100)]
    monkeypatch.setattr(quantized.Quantized, "score", None)
    for name, values in engine.score(pairs).items():
        expected = np.concatenate([part[name] for part in parts])
        np.testing.assert_allclose(values, expected, atol=0.3, rtol=0.05)


def test_a_shortlist_keeps_the_translations_batch_after_batch(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation, "FEWEST_PAIRS", 0)
    monkeypatch.setattr(shortlist, "_COMMONEST", 3)
    monkeypatch.setattr(quantized, "SEARCH_TOKENS", 64)
    folder = shutil.copytree(trained, tmp_path / "nmt")
    adaptation.adapt(folder, toy.sentences(400, 0), toy.LANGS)
    for side, langs in enumerate((toy.LANGS, toy.LANGS[::-1])):
        segments = [Segment(pair[side]) for pair in PAIRS] + [Segment("Qz")]
        engine = NmtEngine.load(folder, *langs, device="cpu")
        full = first_texts(NmtEngine.load(trained, *langs), segments)
        assert sum(map(str.__eq__, first_texts(engine, segments), full)) >= 0.9 * len(full)
        sources = engine.model.vocabulary.encode_sources(
            [s.text for s in segments], engine.direction.tag
        )
        batches = list(quantized.search_batches(sources, engine.model.quantized.listed))
        assert sum(shortlisted for _, shortlisted in batches) > 3
        assert all(len(PAIRS) not in batch for batch, shortlisted in batches if shortlisted)

    # A corpus that disagrees with the model must not be allowed to restrict it.
    adaptation.adapt(folder, [(source, "x y") for source, _ in toy.sentences(400, 0)], toy.LANGS)
    assert not (folder / "bilingual" / stored.SHORTLIST).exists()
