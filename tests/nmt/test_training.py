from collections import Counter
from dataclasses import replace
from itertools import permutations, takewhile

import numpy as np
import pytest
import torch
from torch.nn import functional

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.course import plan_courses
from hybridmt_ray.nmt.engine import NmtEngine
from hybridmt_ray.nmt.feeding import Feed, Lesson
from hybridmt_ray.nmt.loss import loss_gradient
from hybridmt_ray.nmt.optimizer import orthogonalized
from hybridmt_ray.nmt.packing import chain, forced_states, pack
from hybridmt_ray.nmt.recipe import Hardware, choose_recipe, choose_shape
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.trainer import Progress, Trainer
from hybridmt_ray.nmt.transformer import drop
from hybridmt_ray.text.segment import Segment
from tests.nmt import toy

CPU = torch.device("cpu")
TRAIN, DEV = toy.sentences(100, 0), toy.sentences(2, 1)


def course(validations, **changes):
    (planned,) = plan_courses(
        TRAIN, DEV, toy.LANGS, replace(toy.SETTINGS, **changes), 60, Hardware()
    )
    return toy.validating(planned, validations)


@pytest.mark.parametrize("r_drop", [0.0, 5.0])
def test_the_loss_gradient_is_that_of_the_loss(r_drop):
    torch.manual_seed(0)
    logits = torch.randn(8, 11, requires_grad=True)
    labels = torch.tensor([3, 0, -1, 10]).repeat(2)
    loss = functional.cross_entropy(
        logits, labels, ignore_index=-1, label_smoothing=0.1, reduction="sum"
    )
    one, other = logits.log_softmax(-1)[labels >= 0].chunk(2)
    loss = loss + r_drop * ((one.exp() - other.exp()) * (one - other)).sum() / 2
    loss.backward()
    torch.testing.assert_close(loss_gradient(logits, labels, 0.1, r_drop), logits.grad)


@pytest.mark.parametrize("shape", [(2, 16, 48), (2, 48, 16)])
def test_orthogonalizing_keeps_the_directions_and_levels_the_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(matrices := torch.randn(shape), full_matrices=False)
    core = left.mT @ orthogonalized(matrices) @ right.mT
    torch.testing.assert_close(core, torch.eye(16).expand(2, -1, -1), atol=0.35, rtol=0)


def test_dropout_keeps_the_mean_and_varies():
    torch.manual_seed(0)
    one, other = (drop(torch.ones(100, 100), 0.3) for _ in range(2))
    assert (one == 0).float().mean() == pytest.approx(0.3, abs=0.02)
    assert one.mean() == pytest.approx(1, abs=0.03)
    assert not torch.equal(one, other)


def test_sentences_packed_in_a_row_do_not_see_each_other(vocabulary):
    model = toy.random_model(vocabulary)
    examples = [chain(*vocabulary.source.encode(pair), vocabulary.start) for pair in TRAIN[:3]]
    alone = [
        forced_states(model, pack([[one]], len(one.source), len(one.inputs)))[0] for one in examples
    ]
    together = forced_states(model, pack([examples, []], 64, 64))
    assert together.isfinite().all()
    expected = torch.cat(alone)
    torch.testing.assert_close(together[0, : len(expected)], expected, atol=1e-4, rtol=1e-4)


def test_workers_share_out_every_pair_once_an_epoch(vocabulary):
    texts = [f"{number}{' x' * (60 if number % 100 == 0 else 0)}" for number in range(1024)]
    lessons = [Lesson(texts, texts, ">>ja<<"), Lesson(texts, texts, ">>en<<")]
    seen = Counter()
    for rank in range(2):
        for batch, (pool, _) in Feed(lessons, vocabulary, 128, 0.5, 0, rank, 2).batches():
            if pool:
                break
            for labels, owners in zip(batch.labels, batch.packed.target[2], strict=True):
                for owner in range(1, owners.max() + 1):
                    seen[vocabulary.target.decode(labels[owners == owner].tolist())] += 1
    assert seen == Counter(texts * 2)


def test_joined_pairs_keep_their_sides_in_step(vocabulary):
    texts = [str(number) for number in range(1024)]
    feed = Feed([Lesson(texts, texts, ">>ja<<")], vocabulary, 128, 0, 0)
    feed.joining = 0.5
    seen = []
    for batch, _ in takewhile(lambda fed: fed[1][0] == 0, feed.batches()):
        sources, _, owners = batch.packed.source
        for row, labels in enumerate(batch.labels):
            for owner in range(1, owners[row].max() + 1):
                written = labels[batch.packed.target[2, row] == owner].tolist()
                assert sources[row, owners[row] == owner].tolist()[1:] == written
                seen.append(vocabulary.target.decode(written).split())
    assert Counter(map(len, seen)) == {1: 512, 2: 256}
    assert sorted(text for joined in seen for text in joined) == sorted(texts)


@pytest.mark.parametrize(("epochs", "joining"), [(5, 0), (30, 0.5)])
def test_only_a_run_of_many_epochs_joins_pairs(epochs, joining):
    planned = course(10, epochs=epochs)
    trainer = Trainer(planned._replace(recipe=planned.recipe._replace(joining=0.5)), CPU)
    next(trainer.run())
    assert trainer.feed.joining == joining


@pytest.mark.parametrize("gpu", [False, True])
def test_only_a_gpu_compiles_the_step(gpu):
    settings = replace(toy.SETTINGS, compile=True)
    (planned,) = plan_courses(TRAIN, DEV, toy.LANGS, settings, 1, Hardware(gpu=gpu))
    assert planned.recipe.compile == gpu


def test_the_step_is_one_graph():
    """A break would cut a CUDA graph short. Dropout is left out, as CPUs have their own."""
    trainer = Trainer(course(1, dropout=0.0), CPU)
    batch, _ = next(trainer.feed.batches())
    traced = torch.compile(trainer._forced_logits, fullgraph=True, dynamic=False, backend="eager")
    assert torch.equal(traced(batch.packed, None), trainer._forced_logits(batch.packed, None))


def test_resumed_equals_uninterrupted(tmp_path):
    planned = course(3, epochs=3, dropout=0.1, r_drop=1.0)
    whole = Trainer(planned, CPU)
    for progress in whole.run():
        if len(progress.validations) == 1:
            whole.save(tmp_path)
    resumed = Trainer(planned, CPU, tmp_path)
    assert len(list(resumed.run())) == 2
    assert resumed.progress.updates == whole.progress.updates
    assert torch.equal(resumed.optimizer.average, whole.optimizer.average)


def test_training_stops_early_and_keeps_the_best_weights():
    matches = iter([2, 8, 5, 6, 9])
    current = [next(matches)]

    def statistics(texts, references, lang):
        return np.array([[10, 10, *[current[0]] * 4, *[10] * 4]])

    trainer = Trainer(course(10, epochs=5, patience=2), CPU, statistics=statistics)
    averages = []
    for _ in trainer.run():
        averages.append(trainer.optimizer.averaged()["target_embedding"].clone())
        current[0] = next(matches)
    assert len(averages) == 4
    assert torch.equal(trainer.best.target_embedding, averages[1])


def test_a_slow_run_is_not_stopped_before_it_could_overfit():
    matches = iter(range(40, 0, -1))

    def statistics(texts, references, lang):
        return np.array([[50, 50, *[next(matches)] * 4, *[50] * 4]])

    trainer = Trainer(course(4, epochs=1.5, patience=1), CPU, statistics=statistics)
    assert len(list(trainer.run())) == 4


@pytest.mark.parametrize(("minutes", "added"), [(1, 30), (1e-4, 0)])
def test_synthetic_pairs_teach_only_their_real_side_and_only_given_time(minutes, added):
    made = toy.sentences(30, 5)
    (planned,) = plan_courses(
        TRAIN, DEV, toy.LANGS, toy.SETTINGS, minutes, Hardware(), synthetic={"ja": made}
    )
    into_japanese, into_english = planned.train
    assert list(zip(*into_japanese[:2], strict=True)) == TRAIN + made[:added]
    assert len(into_english.sources) == len(TRAIN)


def test_the_minutes_end_the_training(monkeypatch):
    ticks = iter(range(0, 10**6, 600))
    monkeypatch.setattr("hybridmt_ray.nmt.trainer.monotonic", lambda: next(ticks))
    *_, progress = Trainer(course(2), CPU).run()
    assert (progress.updates, progress.seconds, len(progress.validations)) == (6, 3600, 2)


def test_separate_models_and_vocabularies_within_words(tmp_path):
    settings = replace(toy.SETTINGS, bilingual=False, within_words=True, epochs=1)
    summary = toy.train_here(TRAIN, DEV, tmp_path, settings, 0.6)
    assert [model["recipe"]["seconds"] for model in summary.values()] == [18, 18]
    assert "軸" in stored.alphabet(tmp_path, "ja", "en") - stored.alphabet(tmp_path, "en", "ja")
    engine = NmtEngine.load(tmp_path, *toy.LANGS)
    assert engine.translate([Segment(DEV[0][0])])[0]
    written = engine.model.vocabulary.target
    assert not [piece for piece in written.pieces if "を" in piece and len(piece) > 1]


def test_defaults_follow_the_corpus_and_the_time():
    cores, gpu, unset = Hardware(2, bfloat16=True), Hardware(gpu=True), NmtSettings()
    runs = [(3_000, 60, cores), (30_000, 1800, cores), (20_000, 540, gpu), (10**6, 40_000, gpu)]
    shapes = [choose_shape(unset, *run) for run in runs]
    assert [shape.width for shape in shapes] == [128, 192, 256, 512]
    assert choose_shape(unset, 10**6, 60, cores).width == 128
    brief, ample = (choose_recipe(unset, shapes[2], 1e6, 540, on, "random") for on in (cores, gpu))
    assert brief.dropout < ample.dropout
    assert brief.r_drop == 0 < ample.r_drop
    brief, ample = (choose_recipe(unset, shapes[2], 1e6, 540, on, "own") for on in (cores, gpu))
    assert brief.learning_rate < ample.learning_rate / 2


@pytest.mark.parametrize(
    "wrong",
    [{"dropout": 1.0}, {"width": 0}, {"width": 63}, {"heads": 5, "width": 64}, {"epochs": -1}],
)
def test_impossible_settings_name_their_key(wrong):
    with pytest.raises(UserError, match=f"nmt.{next(iter(wrong))}"):
        NmtSettings(**wrong)


def test_a_corpus_of_whole_documents_is_refused():
    with pytest.raises(UserError, match="Split the corpus"):
        plan_courses([("1 " * 600, "2 " * 600)], DEV, toy.LANGS, toy.SETTINGS, 1, Hardware())


def test_a_word_that_a_space_always_follows_becomes_one_piece():
    words = ["của", "một", "trong", "những", "ngày", "với"]
    pairs = [(" ".join([*order, "."]), "あ") for order in permutations(words, 3)]
    (planned,) = plan_courses(pairs, pairs[:2], ("vi", "ja"), toy.SETTINGS, 1, Hardware())
    assert [len(tokens) for tokens in planned.vocabulary.source.encode(words)] == [2] * len(words)


def test_a_warm_start_is_not_stopped_while_it_recovers():
    scores = [(0, 30), (10, 20), (20, 25), (30, 24)]
    progress = Progress(validations=[{"updates": at, "bleu": [bleu]} for at, bleu in scores])
    assert (progress.best, progress.stale) == (0, 1)
