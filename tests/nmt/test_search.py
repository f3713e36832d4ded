import itertools

import numpy as np
import pytest
import torch

from hybridmt_ray.nmt import forced
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.packing import chain, forced_states, pack
from hybridmt_ray.nmt.stored import Direction
from tests.nmt import toy

DIRECTION = Direction("en", "ja", "model", tag=">>ja<<", length_limit=1.0)
TEXTS = ["the gear", "a", *(source for source, _ in toy.sentences(5, 3)), "the shaft " * 9]


@pytest.fixture(params=[True, False], ids=["pre-norm", "post-norm"])
def network(request, vocabulary):
    return Network(toy.random_model(vocabulary, pre_norm=request.param), vocabulary)


@torch.no_grad()
def uncached(network, source, target):
    """The log-probability of each token, from one plain pass."""
    packed = pack([[chain(source, target, network.vocabulary.start)]], len(source), len(target))
    logits = network.model.logits(forced_states(network.model, packed))[0]
    return logits.log_softmax(-1)[range(len(target)), target]


def test_search_scores_equal_uncached_forced_scores(network):
    sources = network.vocabulary.encode_sources(TEXTS, DIRECTION.tag)
    ended = 0
    for source, found in zip(sources, network.search(DIRECTION, sources, 4, 4), strict=True):
        assert len({tuple(tokens) for tokens, _ in found}) == 4
        assert [score for _, score in found] == sorted((score for _, score in found), reverse=True)
        for tokens, score in found:
            assert tokens and not set(tokens) & set(network.vocabulary.target.reserved)
            if len(tokens) < DIRECTION.steps(len(source)):
                tokens, ended = [*tokens, network.vocabulary.target.end], ended + 1
            assert score == pytest.approx(uncached(network, source, tokens).mean().item(), abs=1e-4)
    assert ended


def test_batched_equals_single(network):
    sources = network.vocabulary.encode_sources(TEXTS, DIRECTION.tag)
    for source, found in zip(sources, network.search(DIRECTION, sources, 3, 3), strict=True):
        (alone,) = network.search(DIRECTION, [source], 3, 3)
        assert [tokens for tokens, _ in found] == [tokens for tokens, _ in alone]


def test_running_out_of_memory_halves_the_batch(network, monkeypatch):
    sources = network.vocabulary.encode_sources(TEXTS, DIRECTION.tag)
    expected = network.search(DIRECTION, sources, 2, 1)
    encode, room = network.model.encode, [2]

    def cramped(tokens, *rest):
        if len(tokens) > room[0]:
            raise torch.OutOfMemoryError
        return encode(tokens, *rest)

    monkeypatch.setattr(network.model, "encode", cramped)
    found = network.search(DIRECTION, sources, 2, 1)
    assert [one[0][0] for one in found] == [one[0][0] for one in expected]
    room[0] = 0
    with pytest.raises(torch.OutOfMemoryError):
        network.search(DIRECTION, sources, 2, 1)


@pytest.mark.parametrize("tree_nodes", [12, 192])
def test_scoring_as_trees_equals_scoring_one_by_one(network, monkeypatch, tree_nodes):
    monkeypatch.setattr(forced, "_TREE_NODES", tree_nodes)
    targets = [target for _, target in toy.sentences(12, 4)]
    targets += ["", targets[0], targets[0][:3], targets[0] + "板", "☃"]
    pairs = [(source, target) for target, source in itertools.product(targets, ["", *TEXTS[::4]])]
    scores = network.score(DIRECTION, pairs)
    for index, (source, target) in enumerate(pairs):
        (read,) = network.vocabulary.encode_sources([source], DIRECTION.tag)
        each = uncached(network, read, network.vocabulary.target.encode([target])[0])
        got = [scores[name][index] for name in ("log_probability", "tokens", "least")]
        np.testing.assert_allclose(got, [each.sum(), len(each), each.min()], atol=1e-3)


def test_a_shared_prefix_is_computed_once():
    (tree,) = forced.grow_trees([9], [([5, 6, 7, 0], 0), ([5, 6, 8, 0], 1), ([5, 6, 7, 0], 2)], 2)
    assert tree.example.inputs == [2, 5, 6, 7, 8]
    assert tree.example.descendants == [5, 4, 3, 1, 1]


def test_a_source_longer_than_the_position_table_is_read_to_its_end(network):
    stem = "x " * 400
    scores = network.score(DIRECTION, [(stem + "gear", "歯車"), (stem + "valve", "歯車")])
    assert scores["log_probability"][0] != scores["log_probability"][1]
