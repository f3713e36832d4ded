import json
import logging

import pytest
import sacrebleu

from hybridmt_ray import System, UserError, evaluate, train
from hybridmt_ray.pipelines import train as training

SMT_ONLY = {"source_lang": "vi", "target_lang": "ja", "engines": "smt"}


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("reverse", [False, True])
def test_a_trained_system_translates_and_is_scored_as_sacrebleu_would(
    tiny_system, tiny_corpus, tmp_path, reverse
):
    source, target = ("ja", "vi") if reverse else ("vi", "ja")
    evaluate(tiny_system, tiny_corpus / "test", tmp_path, reverse=reverse)
    bleu = json.loads((tmp_path / "metrics.json").read_bytes())["bleu"]
    assert set(bleu) == {"smt", "nmt", "round_trip", "hybrid", "oracle"}
    assert min(bleu["smt"], bleu["hybrid"]) > 70
    system, sources = System.load(tiny_system), lines(tiny_corpus / f"test.{source}")
    ways = {"hybrid": {}, "nmt": {"engine": "nmt"}, "round_trip": {"selector": "round-trip"}}
    for name, options in ways.items():
        theirs = sacrebleu.corpus_bleu(
            system.translate(sources, reverse=reverse, **options),
            [lines(tiny_corpus / f"test.{target}")],
            tokenize="13a" if reverse else "ja-mecab",
        )
        assert bleu[name] == pytest.approx(theirs.score)
    assert sources[0] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_interrupted_training_keeps_its_finished_stages(
    ray_cluster, tiny_corpus, tmp_path, monkeypatch, caplog
):
    def run(**changes):
        caplog.clear()
        train(tiny_corpus / "train", tiny_corpus / "dev", output, **SMT_ONLY, **changes)

    def interrupt(*_):
        raise KeyboardInterrupt

    caplog.set_level(logging.INFO, "hybridmt_ray")
    output = tmp_path / "system"
    with monkeypatch.context() as patch:
        patch.setattr(training, "fit_direction", interrupt)
        for changes in ({}, {"smt": {"lm_order": 3}}):
            with pytest.raises(KeyboardInterrupt):
                run(**changes)
            assert "smt: started" in caplog.messages
            assert not output.exists()
    run(smt={"lm_order": 3})
    assert "smt: kept from the interrupted run" in caplog.messages
    assert list(tmp_path.iterdir()) == [output]

    system = System.load(output)
    assert (
        system.translate(lines(tiny_corpus / "train.vi")[:3]) == lines(tiny_corpus / "train.ja")[:3]
    )
    with pytest.raises(UserError, match="no nmt engine"):
        system.translate(["Van 12."], engine="nmt")
    with pytest.raises(UserError, match="needs both engines"):
        system.translate(["Van 12."], selector="round-trip")
    scored = evaluate(output, tiny_corpus / "test", tmp_path / "report").metrics()["bleu"]
    assert scored == {"smt": scored["smt"], "hybrid": scored["smt"]}


def test_smt_translates_monolingual_text_back_for_nmt(
    ray_cluster, tiny_corpus, tmp_path, monkeypatch
):
    class Reached(Exception):
        pass

    def stop(task, folder):
        raise Reached(task)

    monkeypatch.setattr("hybridmt_ray.pipelines.nmt_training.train_nmt", stop)
    texts, known = lines(tiny_corpus / "test.ja"), lines(tiny_corpus / "train.ja")
    extra = tmp_path / "extra.ja"
    extra.write_text("\n".join([*texts, *known[:5], "", "鬱蒼"]), encoding="utf-8")
    settings = {**SMT_ONLY, "engines": "smt,nmt", "monolingual": {"ja": str(extra)}}
    with pytest.raises(Reached) as reached:
        train(tiny_corpus / "train", tiny_corpus / "dev", tmp_path / "system", **settings)
    ((lang, pairs),) = reached.value.args[0].synthetic.items()
    truth = dict(zip(texts, lines(tiny_corpus / "test.vi"), strict=True))
    assert lang == "ja" and len(pairs) > 20
    made, true = [source for source, _ in pairs], [truth[target] for _, target in pairs]
    assert sacrebleu.corpus_bleu(made, [true]).score > 70
