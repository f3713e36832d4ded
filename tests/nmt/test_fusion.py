import shutil
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import safetensors.numpy
import torch

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import packing, stored
from hybridmt_ray.nmt.bert import Bert, pin
from hybridmt_ray.nmt.contest import keep_winners
from hybridmt_ray.nmt.course import WarmStart, plan_courses
from hybridmt_ray.nmt.engine import NmtEngine
from hybridmt_ray.nmt.fusion import Fusion, Reader, Text
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.trainer import Trainer
from hybridmt_ray.nmt.transformer import Transformer
from hybridmt_ray.nmt.vector_map import VectorMap
from hybridmt_ray.text.segment import Constraint, Segment
from tests.nmt import toy

CPU = torch.device("cpu")
PAIRS = toy.sentences(200, 0)
TEXTS = ["the gear", "", *(source for source, _ in PAIRS[:4]), "the shaft " * 9]
DIRECTION = stored.Direction("en", "ja", "model", length_limit=1.0)


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setattr("hybridmt_ray.nmt.bert.fast_dtype", lambda device: torch.float32)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return pin(str(toy.save_bert(tmp_path_factory.mktemp("bert"), list(chain(*PAIRS)))))


def maps():
    torch.manual_seed(0)
    return {lang: VectorMap(toy.BERT_WIDTH) for lang in toy.LANGS}


@pytest.fixture(params=[None, "memory", "embeddings"])
def network(request, bert, vocabulary):
    model = toy.random_model(vocabulary, bert_width=toy.BERT_WIDTH, shifted=request.param)
    return Network(model, vocabulary, Reader(Fusion(bert, maps() if request.param else {}), CPU))


@torch.no_grad()
def forced(network, rows):
    """The decoder's states for rows of (source text, target tokens)."""
    vocabulary = network.vocabulary
    examples = [
        [packing.chain(*vocabulary.source.encode([s]), t, vocabulary.start) for s, t in row]
        for row in rows
    ]
    texts = [[Text("en", source) for source, _ in row] for row in rows]
    reading = network.reader and network.reader.read(texts, torch.float32)
    return packing.forced_states(network.model, packing.pack(examples, 64, 64), reading)


def test_cached_batched_search_equals_single_uncached_passes(network):
    sources = network.vocabulary.encode_sources(TEXTS, None)
    found = network.search(DIRECTION, sources, 3, 3, TEXTS)
    for text, source, each in zip(TEXTS, sources, found, strict=True):
        for tokens, score in each:
            if len(tokens) < DIRECTION.steps(len(source)):
                tokens = [*tokens, network.vocabulary.target.end]
            scores = network.model.logits(forced(network, [[(text, tokens)]])[0]).log_softmax(-1)
            assert score == pytest.approx(
                scores[range(len(tokens)), tokens].mean().item(), abs=0.01
            )


def test_sentences_packed_in_a_row_read_only_their_own_bert_vectors(network):
    row = [(text, [5, 6, 7]) for text in TEXTS[:3]]
    alone = torch.cat([forced(network, [[one]])[0, :3] for one in row])
    torch.testing.assert_close(forced(network, [row, []])[0, :9], alone, atol=0.01, rtol=0.01)


def test_the_output_depends_on_bert_and_on_the_map(network, tmp_path):
    def score(fusion):
        network.reader = Reader(fusion, CPU)
        return network.score(DIRECTION, PAIRS[:3])["log_probability"]

    fusion = Fusion(network.reader.bert.pinned, network.reader.maps)
    other = pin(str(toy.save_bert(tmp_path, list(chain(*PAIRS)), seed=1)))
    assert (abs(score(fusion) - score(fusion._replace(bert=other))) > 0.01).all()
    swapped = dict(zip(toy.LANGS[::-1], maps().values(), strict=True))
    changed = abs(score(fusion) - score(fusion._replace(maps=swapped))) > 0.01
    assert changed.all() if network.model.shape.shifted else not changed.any()


def test_the_mean_of_the_shifted_tokens_is_p(bert):
    reader = Reader(Fusion(bert, maps()), CPU)
    row = [Text("en", PAIRS[0][0]), Text("ja", PAIRS[0][1])]
    reading = reader.read([row, row[:1]], torch.float32)
    for owner, (lang, text) in enumerate(row, 1):
        own = reading.owners[0] == owner
        sentence = reader.bert([text]).vectors.float().mean(0)
        for vectors, mean in (
            (reading.vectors, sentence),
            (reading.shifted, maps()[lang](sentence)),
        ):
            torch.testing.assert_close(vectors[0, own].mean(0), mean, atol=2e-3, rtol=0)


def test_a_source_longer_than_the_window_is_split_and_read_to_its_end(bert):
    encoder = Bert(bert, CPU)
    (windows,) = encoder.windows(["gear " * 149 + "valve"])
    assert list(map(len, windows)) == [52, 52, 52]
    long = encoder(["gear " * 149 + "valve"])
    last = encoder(["gear " * 49 + "valve"])
    assert long.lengths.tolist() == [156]
    torch.testing.assert_close(long.vectors[-52:], last.vectors, atol=2e-3, rtol=0)
    ((tokens,),) = encoder.windows(["[SEP] [MASK]"])
    assert not {encoder.tokenizer.sep_token_id, encoder.tokenizer.mask_token_id} & set(tokens[1:-1])


def test_cached_vectors_equal_computed_ones_and_need_no_model(bert, tmp_path):
    computing = Bert(bert, CPU)
    for number, shard in enumerate((TEXTS[:3], TEXTS[3:])):
        safetensors.numpy.save_file(
            computing.cache_entry(shard), tmp_path / f"{number}.safetensors"
        )
    cached = Bert(bert, CPU, tmp_path)
    found, expected = cached(TEXTS[::-1]), computing(TEXTS[::-1])
    assert "model" not in vars(cached)
    assert found.vectors.dtype == torch.float16
    assert found.lengths.tolist() == expected.lengths.tolist()
    torch.testing.assert_close(found.vectors, expected.vectors, atol=2e-3, rtol=0)
    assert torch.equal(cached(["the valve"]).vectors, computing(["the valve"]).vectors)


@pytest.mark.parametrize(("drop_net", "outcomes"), [(0.0, 1), (0.6, 3), (1.0, 2)])
def test_drop_net_takes_one_branch_or_the_average(vocabulary, drop_net, outcomes):
    model = toy.random_model(vocabulary).train()
    model.drop_net, block, states = drop_net, model.encoder[0].feed_forward, torch.zeros(1, 1, 24)
    own = model._residual(block, states)

    def draw():
        mixed = model._residual(block, states, beside=lambda given: own + 2)
        return round((mixed - own).mean().item(), 3)

    assert len({draw() for _ in range(60)}) == outcomes
    model.eval()
    assert {draw() for _ in range(10)} == {1}


@pytest.fixture(scope="module")
def fused(bert, trained):
    warm = WarmStart(trained, "own", Fusion(bert, maps()), toy.BERT_WIDTH, "memory")
    settings = replace(toy.SETTINGS, epochs=5, r_drop=1.0, drop_net=1.0)
    (course,) = plan_courses(PAIRS, PAIRS[:4], toy.LANGS, settings, 60, Hardware(), warm)
    return toy.validating(course, 1)


@pytest.mark.parametrize("shifted", [None, "memory"])
def test_a_short_run_starts_as_the_plain_model_and_learns_to_use_bert(bert, trained, shifted):
    warm = WarmStart(trained, "own", Fusion(bert, maps()), toy.BERT_WIDTH, shifted)
    settings = replace(toy.SETTINGS, epochs=1)
    (course,) = plan_courses(PAIRS, PAIRS[:4], toy.LANGS, settings, 60, Hardware(), warm)
    trainer = Trainer(toy.validating(course, 1), CPU)
    rows = [[(TEXTS[2], [5, 6, 7])]]
    plain = Network(Transformer.load(trained / "bilingual"), course.vocabulary)
    fused = Network(trainer.best.eval(), course.vocabulary, trainer.reader)
    torch.testing.assert_close(forced(fused, rows), forced(plain, rows))
    list(trainer.run())
    layers = trainer.best.encoder + trainer.best.decoder
    assert all(layer.bert_attention.output.weight.any() for layer in layers)


def test_training_starts_warm_and_never_changes_bert_or_the_map(fused, trained):
    trainer = Trainer(fused, CPU)
    plain = Transformer.load(trained / "bilingual").state_dict()
    first = {name: weight.clone() for name, weight in trainer.best.state_dict().items()}
    assert all(torch.equal(first[name], weight) for name, weight in plain.items())
    frozen = [trainer.reader.bert.model, *trainer.reader.maps.values()]
    before = [weight.clone() for model in frozen for weight in model.parameters()]
    (progress,) = trainer.run()
    after = [weight for model in frozen for weight in model.parameters()]
    assert all(map(torch.equal, before, after))
    fresh = [name for name in first.keys() - plain.keys() if name.endswith("weight")]
    assert len(fresh) == 6
    assert not any(torch.equal(first[name], trainer.best.state_dict()[name]) for name in fresh)
    assert min(progress.validations[0]["bleu"]) > 30


def store(course, folder, bert):
    (folder / course.name).mkdir(parents=True)
    course.first_model().save(folder / course.name)
    course.vocabulary.save(folder / course.name)
    course.fusion._replace(bert=bert).save(folder / course.name)
    stored.write_directions(folder, course.directions)
    return folder


def test_each_direction_keeps_its_own_winner(fused, bert, trained, tmp_path):
    shutil.copytree(trained, tmp_path / "plain")
    store(fused, tmp_path / "vec-trans-memory", bert)
    good, poor = (np.tile([9, 9, *[hits] * 4, *[9] * 4], (20, 1)) for hits in (8, 4))
    counts = {"plain": {"en": poor, "ja": poor}, "vec-trans-memory": {"en": good, "ja": poor}}
    comparison = keep_winners(tmp_path, counts, tmp_path / "nmt")
    assert [way["kept"] for way in comparison.values()] == ["vec-trans-memory", "plain"]
    assert comparison["en-ja"]["dev"]["vec-trans-memory"]["p"] < 0.01
    there, back = (NmtEngine.load(tmp_path / "nmt", *way) for way in (toy.LANGS, toy.LANGS[::-1]))
    assert there.model.network.reader.maps.keys() == set(toy.LANGS)
    assert back.translate([Segment(PAIRS[0][1])])[0][0].text == PAIRS[0][0]
    demanding = Segment("the gear 107a turns.", (Constraint(9, 13, "107a"),))
    assert there.translate([demanding], strict=True)[0][0].text.count("107a") == 1
    assert there.translate([]) == []
    assert len(there.score([])["tokens"]) == 0
    assert np.isfinite(there.score([("", ""), *PAIRS[:2]])["log_probability"]).all()


def test_a_bert_that_has_changed_or_gone_is_refused_at_loading(fused, bert, tmp_path):
    copy = shutil.copytree(bert.name, tmp_path / "bert")
    folder = store(fused, tmp_path / "nmt", pin(str(copy)))
    toy.save_bert(copy, list(chain(*PAIRS)), seed=1)
    with pytest.raises(UserError, match="has changed since"):
        NmtEngine.load(folder, *toy.LANGS)
    shutil.rmtree(copy)
    with pytest.raises(UserError, match="no such folder"):
        NmtEngine.load(folder, *toy.LANGS)
