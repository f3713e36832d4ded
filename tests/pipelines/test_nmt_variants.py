import json
import logging
from dataclasses import replace
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from hybridmt_ray import train
from hybridmt_ray.config import load_settings
from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.bert import Bert, pin
from hybridmt_ray.nmt.fusion import Fusion, Reader, Text
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings, VecTransSettings
from hybridmt_ray.nmt.trainer import Trainer
from hybridmt_ray.pipelines import nmt_training, nmt_workers
from hybridmt_ray.pipelines.bert_stages import cache_token_vectors
from hybridmt_ray.pipelines.nmt_variants import train_contestants
from hybridmt_ray.pipelines.tasks import block_of
from hybridmt_ray.pipelines.vectrans_stages import score_pairs
from hybridmt_ray.vectrans.scores import Sbert
from tests.nmt import toy

CPU = torch.device("cpu")
TRAIN, DEV = toy.sentences(120, 0), toy.sentences(6, 1)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return str(toy.save_bert(tmp_path_factory.mktemp("bert"), list(chain(*TRAIN))))


@pytest.fixture
def teaching_here(monkeypatch):
    """Each Ray Train run takes seconds to start, and another file tests them."""

    def teach(hardware, home, cache, course, checkpoint):
        cache = cache and nmt_workers.Path(cache)
        trainer = Trainer(toy.validating(course, 1), CPU, bert_cache=cache)
        list(trainer.run())
        trainer.save(checkpoint)
        assert not cache or "model" not in vars(trainer.reader.bert)

    torch.set_num_threads(1)
    monkeypatch.setattr(nmt_training, "_teach", teach)


@pytest.fixture
def pooling_here(monkeypatch):
    """Gives the shards that were worked on."""
    done = []

    def run(opener, shards, hardware):
        done.extend(shards.values())
        work = opener("cpu")
        for file, shard in shards.items():
            nmt_workers.storage.write_bytes(file, nmt_workers.safetensors.numpy.save(work(shard)))

    monkeypatch.setattr(nmt_workers, "_run_pool", run)
    return done


def test_every_variant_is_trained_equally_and_the_winners_translate(
    ray_cluster, bert, teaching_here, tmp_path, monkeypatch, caplog
):
    in_ray = nmt_workers._run_pool

    def run_pool(opener, shards, hardware):
        """Importing sentence-transformers in an actor would take longer than all the rest."""
        if "sbert" not in next(iter(shards)).rsplit("/", 2)[1]:
            return in_ray(opener, shards, hardware)
        worker = nmt_workers._ShardWorker(opener, 1)
        return worker(block_of(shards.items()))

    monkeypatch.setattr(nmt_workers, "_run_pool", run_pool)
    for name, pairs in (("train", TRAIN), ("dev", DEV)):
        columns = dict(zip(toy.LANGS, zip(*pairs, strict=True), strict=True))
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    settings = replace(
        toy.SETTINGS,
        epochs=4,
        workers=1,
        variants=("bert-fused", "vec-trans"),
        bert=bert,
        vec_trans=VecTransSettings(sbert=bert, threshold=0.0),
    )
    with caplog.at_level(logging.INFO, "hybridmt_ray"):
        system = train(
            *(tmp_path / name for name in ("train.parquet", "dev.parquet", "system")),
            source_lang="en", target_lang="ja", engines="nmt", nmt=settings, nmt_minutes=60,
        )  # fmt: skip

    result = json.loads((system.folder / "system.json").read_bytes())["training"]["nmt"]["result"]
    assert result["warm_start"]["bilingual"]["recipe"]["seconds"] == 1800
    seconds = {
        name: run["bilingual"]["recipe"]["seconds"] for name, run in result["contestants"].items()
    }
    assert seconds == {"bert-fused": 600, "vec-trans-memory": 600, "vec-trans-embeddings": 600}
    assert result["vec_trans"]["kept"] == len(TRAIN)
    assert result["vec_trans"]["maps"]["ja"]["solved"] == 1
    for direction in stored.read_directions(system.folder / "nmt"):
        table = result["comparison"][f"{direction.source}-{direction.target}"]
        assert table["dev"][table["kept"]]["bleu"] == max(
            row["bleu"] for row in table["dev"].values()
        )
        assert direction.model == f"bilingual-{table['kept']}"
    assert "against bert-fused" in caplog.text

    rows = ["the gear (107a) turns the shaft (12).", "", None]
    translated, *blanks = system.translate(rows)
    assert (translated.count("107a"), translated.count("12"), blanks) == (1, 1, ["", None])
    assert "305" in system.translate(["歯車305は軸を回す。"], reverse=True)[0]


def test_the_plain_contestant_gets_as_long_and_bert_may_run_on_the_fly(
    ray_cluster, bert, teaching_here, pooling_here, tmp_path
):
    changes = {"variants": ("bert-fused", "plain"), "bert": bert, "bert_cache_gb": 0}
    settings = replace(toy.SETTINGS, epochs=1, workers=1, **changes)
    task = nmt_training.Task(TRAIN, DEV, toy.LANGS, settings, 60, str(tmp_path / "home"))
    summary, cache = train_contestants(task, None, tmp_path)
    assert (cache, pooling_here) == (None, [])
    assert list(summary["contestants"]) == ["plain", "bert-fused"]
    assert {run["bilingual"]["recipe"]["seconds"] for run in summary["contestants"].values()} == {
        900
    }
    assert stored.read_bert(tmp_path / "plain" / "bilingual") is None
    assert stored.read_bert(tmp_path / "bert-fused" / "bilingual") == pin(bert)


def test_a_cache_resumes_with_the_shards_that_are_missing(
    bert, pooling_here, tmp_path, monkeypatch
):
    monkeypatch.setattr(nmt_workers, "SHARD_ITEMS", 50)
    arguments = (Bert(pin(bert), CPU), list(chain(*TRAIN)), 1, str(tmp_path), Hardware())
    cache_token_vectors(*arguments)
    shards = len(pooling_here)
    assert sorted(chain(*pooling_here)) == sorted(set(chain(*TRAIN)))
    next(tmp_path.rglob("*.safetensors")).unlink()
    cache_token_vectors(*arguments)
    assert len(pooling_here) == shards + 1 > 2


def scored(bert, home, columns=None, **changes):
    settings = VecTransSettings(**{"sbert": bert, "threshold": 0.0, **changes})
    return score_pairs(TRAIN, toy.LANGS, settings, columns, str(home), Hardware())


def test_substitutes_from_columns_give_their_mean_cosine(bert, pooling_here, tmp_path):
    def columns(known, lang):
        rows = {
            "fr": [(f" {s}", s) for s, _ in TRAIN[1:]],
            "de": [(s, "gear") for s, _ in TRAIN[1:]],
        }
        return rows[lang]

    substitutes = {"fr": "column", "de": "column"}
    found = scored(bert, tmp_path, columns, sbert_lacks=("ja",), substitutes=substitutes)
    assert found.pairs == [pair for pair in TRAIN if pair in TRAIN[1:]]
    to_gear = Sbert(pin(bert), "cpu")([(source, "gear") for source, _ in found.pairs])
    assert found.scores == pytest.approx((1 + to_gear) / 2, abs=0.01)
    with pytest.raises(UserError, match="lacks neither"):
        scored(bert, tmp_path, columns, substitutes=substitutes)


def test_substitutes_from_a_system(bert, pooling_here, tiny_system, tmp_path):
    pairs = [(f"歯車{number}。", "a") for number in range(50)]
    settings = VecTransSettings(bert, ("en",), {"vi": str(tiny_system)}, 0.0)
    score_pairs(pairs, ("ja", "en"), settings, None, str(tmp_path), Hardware())
    for number, (known, substitute) in enumerate(chain(*pooling_here)):
        assert known == pairs[number][0] != substitute
        assert str(number) in substitute
    with pytest.raises(UserError, match="does not translate en to vi"):
        scored(bert, tmp_path, sbert_lacks=("ja",), substitutes=settings.substitutes)


def test_without_substitutes_alignments_choose_and_the_log_says_so(bert, tmp_path, caplog):
    found = scored(bert, tmp_path, sbert_lacks=("ja",), threshold=0.95)
    assert found.scores.tolist() == pytest.approx([0.95] * 50)
    assert "Unlike in the paper" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"warm_start": "absent"}, "not a system"),
        ({"bert": "absent"}, "nmt.bert .* cannot load"),
        ({"vec_trans": VecTransSettings(threshold=0.9999)}, "keeps 0 of 120 .* median"),
    ],
)
def test_mistakes_are_refused_before_any_training(
    ray_cluster, bert, pooling_here, tmp_path, monkeypatch, changes, message
):
    monkeypatch.setattr(nmt_training, "_teach", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "absent").mkdir()
    settings = NmtSettings(**{"variants": ("vec-trans",), "bert": bert, **changes})
    settings = replace(settings, vec_trans=replace(settings.vec_trans, sbert=bert))
    with pytest.raises(UserError, match=message):
        train_contestants(
            nmt_training.Task(TRAIN, DEV, toy.LANGS, settings, 1, "home"), None, tmp_path
        )


@pytest.mark.parametrize("name", ["paper", "bert-fused", "vec-trans", "all-variants"])
def test_the_configs_load(name):
    nmt = load_settings(name, {"source_lang": "vi", "target_lang": "ja"}).nmt
    assert nmt.is_plain == (name == "paper") == (nmt.pieces == 20_000)


@pytest.mark.slow
def test_the_real_models_know_a_translation_when_they_see_one():
    defaults = NmtSettings()
    source = "Trục được giữ bởi hai ổ bi."
    score = Sbert(pin(defaults.vec_trans.sbert), "cpu")
    right, wrong = score([(source, "軸は二つの軸受で保持される。"), (source, "明日は雨が降る。")])
    assert right > wrong + 0.3
    reader = Reader(Fusion(pin(defaults.bert), {}), CPU)
    reading = reader.read([[Text("vi", source)], [Text("vi", source * 80)]], torch.float32)
    assert len(reader.bert.pinned.revision) == 40
    assert reading.vectors.size(1) > 800 and reading.vectors.size(2) == 768
    assert reading.vectors.isfinite().all()
