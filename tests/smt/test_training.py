import pickle

import numpy as np
import pytest

from hybridmt_ray.errors import UserError
from hybridmt_ray.scoring.corpus import corpus_bleu
from hybridmt_ray.smt import alignment, phrase_table, training
from hybridmt_ray.smt.engine import SmtEngine
from hybridmt_ray.smt.settings import SmtSettings
from hybridmt_ray.smt.training import train_smt
from hybridmt_ray.smt.tuning import tune
from hybridmt_ray.text.segment import Segment

LANGS = ("vi", "ja")
QUICK = SmtSettings(tuning_rounds=1)


def elsewhere(function, tasks):
    """Run tasks last first, on copies, as workers on other machines would."""

    def copy(value):
        return pickle.loads(pickle.dumps(value))

    return reversed([copy(copy(function)(copy(task))) for task in reversed(tasks)])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_where_tasks_run_does_not_change_the_result(smt_pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(alignment, "SHARD_WORDS", 1500)
    monkeypatch.setattr(phrase_table, "SHARD_WORDS", 1000)
    data = smt_pairs["train"][:150], smt_pairs["dev"], LANGS
    train_smt(*data, tmp_path / "here", QUICK)
    train_smt(*data, tmp_path / "there", QUICK, elsewhere)
    assert contents(tmp_path / "here") == contents(tmp_path / "there")


def test_a_table_merged_from_many_pieces_equals_one_made_whole(smt_pairs, tmp_path, monkeypatch):
    data = smt_pairs["train"][:150], [], LANGS
    train_smt(*data, tmp_path / "whole")
    monkeypatch.setattr(phrase_table, "SHARD_WORDS", 700)
    monkeypatch.setattr(phrase_table, "RANGE_WORDS", 500)
    train_smt(*data, tmp_path / "pieces")
    assert contents(tmp_path / "whole") == contents(tmp_path / "pieces")


@pytest.mark.parametrize("tokens", ["words", "paper"])
def test_other_tokens_still_give_plain_text(smt_pairs, tmp_path, tokens):
    train_smt(smt_pairs["train"][:300], [], LANGS, tmp_path, SmtSettings(tokens=tokens))
    engine = SmtEngine.load(tmp_path, "ja", "vi")
    assert any(" " in word for word in engine.model.target.spellings)
    vietnamese, japanese = zip(*smt_pairs["train"][:30], strict=True)
    written = [found[0].text for found in engine.translate([Segment(text) for text in japanese])]
    assert corpus_bleu(written, vietnamese, "vi") > 70


@pytest.mark.parametrize(
    "pairs",
    [
        [("a", "b")],
        [("100", "200")],
        [("a", ""), ("x " * 400, "y"), ("a b", "b 1")],
        [(".", ".")] * 9,
    ],
)
@pytest.mark.parametrize("preorder", [True, False])
def test_degenerate_corpora_train_and_translate(pairs, tmp_path, preorder):
    train_smt(pairs, pairs, ("en", "fr"), tmp_path, SmtSettings(tuning_rounds=1, preorder=preorder))
    engine = SmtEngine.load(tmp_path, "en", "fr")
    assert np.isfinite(engine.model.weights).all()
    assert "zebra" in engine.translate([Segment("a zebra 100 .")])[0][0].text


def test_extra_text_reaches_the_language_model(tmp_path):
    pairs, sentence = [("red car", "voiture rouge")] * 3, "un vélo vert"
    train_smt(pairs, [], ("en", "fr"), tmp_path / "plain")
    train_smt(pairs, [], ("en", "fr"), tmp_path / "more", monolingual={"fr": iter([sentence] * 3)})
    plain, more = (
        SmtEngine.load(tmp_path / name, "en", "fr").score([("", sentence)])
        for name in ("plain", "more")
    )
    assert more["lm"] > plain["lm"]
    assert (plain["lm_unknown"], more["lm_unknown"]) == (3, 0)


def test_tuning_repairs_bad_weights(forward, smt_pairs):
    weights = forward.model.weights.copy()
    weights[:4] = 0
    model = forward.model._replace(weights=weights)
    assert tune(model, smt_pairs["test"], 3)[1] > tune(model, smt_pairs["test"], 0)[1] + 2


def test_mistakes_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "LEAST_BYTES_PER_TOKEN", 2**60)
    with pytest.raises(UserError, match="less monolingual text"):
        train_smt([("a", "b")], [], LANGS, tmp_path)
    with pytest.raises(UserError, match="one sentence a row"):
        train_smt([("a", "")], [], LANGS, tmp_path)
    with pytest.raises(UserError, match=r"smt\.distortion_limit"):
        SmtSettings(distortion_limit=31)
