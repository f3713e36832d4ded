import numpy as np
import pytest

from hybridmt_ray.smt import alignment, extraction
from hybridmt_ray.smt.arrays import RESERVED, frozen, pack
from hybridmt_ray.smt.hashing import SEED, extend_all
from hybridmt_ray.smt.lexicon import weigh_links
from hybridmt_ray.smt.phrase_table import plan_extraction
from hybridmt_ray.smt.preorder_training import Examples, train_preorderer
from hybridmt_ray.smt.preordering import preorder


@pytest.mark.parametrize("shard_words", [10**6, 700])
def test_a_word_for_word_language_is_aligned(monkeypatch, shard_words):
    monkeypatch.setattr(alignment, "SHARD_WORDS", shard_words)
    random = np.random.default_rng(0)
    sources = [random.choice(80, random.integers(2, 10), replace=False) for _ in range(500)]
    targets = [source[::-1] + 100 for source in sources]
    left, right, counts = alignment.align_sentences([*sources, []], [*targets, [1]])
    assert counts[right == left + 100].sum() > 0.98 * max(counts.sum(), sum(map(len, sources)))


def test_symmetrisation_grows_from_agreement_and_ends_with_free_pairs():
    source = target = pack([[1] * 5])
    of_target = np.array([0, 0, -1, 4, 0], np.int16)
    of_source = np.array([0, -1, 2, -1, -1], np.int16)
    links = alignment.symmetrise(source, target, of_target, of_source)
    assert sorted(zip(*links, strict=True)) == [(0, 0), (0, 1), (2, 2), (4, 3)]


def key_of(words):
    key = np.array([SEED])
    for word in words:
        key = extend_all(key, np.array([word]))
    return int(key[0])


@pytest.mark.parametrize("seed", range(20))
def test_extraction_equals_the_definition(seed):
    random, longest = np.random.default_rng(seed), 4
    source, target = (RESERVED + np.arange(size) for size in random.integers(2, 8, 2))
    linked = random.random((len(source), len(target))) < 0.15
    linked[0, -1] = True
    origins = random.permutation(len(source)).astype(np.int32)
    expected = set()
    for order in (origins, np.arange(len(source))):
        for start, stop in zip(*np.triu_indices(len(source) + 1, 1), strict=True):
            for first, last in zip(*np.triu_indices(len(target) + 1, 1), strict=True):
                rows = np.sort(order[start:stop])
                inside = linked[rows, first:last].sum()
                consistent = 0 < inside == linked[rows].sum() == linked[:, first:last].sum()
                if consistent and max(stop - start, last - first) <= longest:
                    expected.add((key_of(source[rows]), key_of(target[first:last])))

    values = (np.zeros(len(source), np.uint32), np.zeros(len(target), np.uint32))
    links = alignment.Links(*np.nonzero(linked))
    evidence = weigh_links(pack([source]), pack([target]), np.arange(20), values, links)
    (task,) = plan_extraction(evidence, origins, longest)
    found = extraction.extract_shard(task)
    assert sorted(found[["source", "target"]].tolist()) == sorted(expected)


def test_the_preorderer_learns_to_swap_around_a_marker():
    random, marker = np.random.default_rng(0), RESERVED
    sentences, ranks, orders = [], [], []
    for _ in range(600):
        left, right = random.integers(1, 5, 2)
        sentences.append([*random.integers(7, 20, left), marker, *random.integers(7, 20, right)])
        orders.append([*range(left + 1, left + 1 + right), left, *range(left)])
        ranks.append(np.argsort(orders[-1]))
    train, test = pack(sentences[:500]), frozen(pack(sentences[500:]))
    ranked, trust = pack(ranks[:500]).words.astype(np.int16), np.ones(len(train.words), np.float32)
    model = frozen(
        train_preorderer(Examples(frozen(train), ranked, trust, np.arange(20, dtype=np.int32), 0))
    )
    joined = np.zeros(len(test.words), bool)
    assert (preorder(model, test, joined) == pack(orders[500:]).words).mean() > 0.95
    joined[1 : test.offsets[1]] = True
    assert preorder(model, test, joined)[: test.offsets[1]].tolist() == list(range(test.offsets[1]))
