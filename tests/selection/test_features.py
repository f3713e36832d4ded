from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridmt_ray.engine import Candidate
from hybridmt_ray.selection import round_trip
from hybridmt_ray.selection.examples import Examples
from hybridmt_ray.selection.features import add_agreement, doubt, tabulate
from hybridmt_ray.selection.rough_words import rough_words
from hybridmt_ray.selection.slate import Slate
from hybridmt_ray.text.segment import Segment

PAIRS = [
    ("The valve is closed by a spring", "弁はばねによって閉じられる"),
    ("The shaft turns in a bearing", "軸は軸受の中で回転する"),
    ("A sensor measures the pressure", "センサは圧力を測定する"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    Examples.write(PAIRS, ("en", "ja"), folder)
    return folder


@pytest.fixture(scope="module")
def examples(folder):
    return Examples.load(folder, "en", "ja")


def slate(source, **lists):
    made = Slate(Segment(source))
    for proposer, texts in lists.items():
        candidates = [Candidate(text, -rank) for rank, text in enumerate(texts)]
        made.add(proposer, candidates)
    for entry in made.entries:
        entry.flags = ("loop",) * entry.text.endswith("!")
    return made


def features(slates, examples):
    table = tabulate(slates, examples, 1.0)
    add_agreement(table, slates, examples)
    return table


def test_the_nearest_example_is_found_from_either_side(folder, examples):
    queries = ["the VALVE is closed by a spring.", "A sensor measures the heat", "zebra", "?"]
    queries = [slate(query) for query in queries]
    nearest = examples.nearest(queries)
    assert nearest.examples[:2, 0].tolist() == [0, 2]
    assert nearest.similarity[:, 0] == pytest.approx([1, 0.77, 0, 0], abs=0.03)
    assert nearest.known_words == pytest.approx([1, 0.8, 0, 0])
    assert examples.close_translations(queries) == [[PAIRS[0][1]], [PAIRS[2][1]], [], []]
    back = Examples.load(folder, "ja", "en")
    assert back.close_translations([slate("軸は回転する")]) == [[PAIRS[1][0]]]


def test_only_a_close_example_vouches_for_its_translation(examples):
    texts = [PAIRS[0][1], "xyz"]
    table = features([slate(PAIRS[0][0], smt=texts), slate("zebra", smt=texts)], examples)
    assert table.columns["examples.character_precision"] == pytest.approx([1, 0, 0, 0], abs=0.03)


lists = st.lists(st.text("abc", max_size=9), min_size=1, max_size=4, unique=True)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(lists, lists), min_size=1, max_size=3))
def test_agreement_equals_counting_by_hand_whatever_else_is_in_the_batch(examples, batch):
    def ngrams(text, n):
        return Counter(text[at : at + n] for at in range(len(text) - n + 1))

    def precision(text, others, n):
        weights = 1 / (2 + np.arange(len(others)))
        blend = Counter()
        for other, weight in zip(others, weights / weights.sum(), strict=True):
            blend.update({ngram: weight * count for ngram, count in ngrams(other, n).items()})
        own = ngrams(text, n)
        return (own & blend).total() / max(own.total(), 1)

    slates = [slate("The valve", smt=smt, nmt=nmt) for smt, nmt in batch]
    expected = [
        np.mean([precision(entry.text, nmt, n + 1) for n in range(6)])
        for made, (_, nmt) in zip(slates, batch, strict=True)
        for entry in made.entries
    ]
    table = features(slates, examples)
    assert table.columns["agreement.nmt.character_precision"] == pytest.approx(expected)
    assert np.isfinite(table.matrix(table.columns)).all()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Van  điều-khiển 12a.", ["Van", "điều", "-", "khiển", "12a", "."]),
        ("圧力制御弁はセンサー12を", ["圧力", "制御", "弁", "は", "センサー", "12", "を"]),
        (" ", []),
    ],
)
def test_rough_words_follow_the_script(text, words):
    apart = rough_words(words)
    assert np.diff(apart.starts).tolist() == [1] * len(set(words))
    assert rough_words([text]).symbols.tolist() == apart.symbols.tolist()


def test_doubt_needs_a_close_example_that_the_translation_departs_from(examples):
    source, translation = PAIRS[0]
    slates = [slate(source, smt=["x"]), slate(source, smt=[translation]), slate("zebra", smt=["x"])]
    assert doubt(slates, "smt", examples) == pytest.approx([1, 0, 0], abs=0.03)
    assert doubt([], "smt", examples).tolist() == []


def test_a_slate_pools_equal_texts_and_credits_a_single_engine_first():
    made = slate("x", nmt=["a!", "b"], smt=["b"], mixed=["a!", "c"])
    assert [(entry.text, entry.engine) for entry in made.entries] == [
        ("a!", "nmt"),
        ("b", "smt"),
        ("c", "mixed"),
    ]
    assert made.first_choice("nmt").text == "b"


@pytest.mark.parametrize(
    ("smt", "nmt", "bonus", "winner"),
    [
        (("s", 0.7), ("n", 0.4), 0.2, "s"),
        (("s", 0.7), ("n", 0.6), 0.2, "n"),
        (("s", 0.5), ("n", 0.5), 0.0, "n"),
        (("s", 0.5), ("n", 0.6), -0.2, "s"),
        (("s!", 1.0), ("n", 0.0), 0.2, "n"),
        (("s", 0.0), ("n!", 1.0), 0.2, "s"),
        (("s", 1.0), ("n", 0.8), 0.2, "n"),
    ],
)
def test_the_papers_rule(smt, nmt, bonus, winner):
    made = slate("x", smt=[smt[0]], nmt=[nmt[0]])
    made.first_choice("smt").measures["smt.round_trip"] = smt[1]
    made.first_choice("nmt").measures["nmt.round_trip"] = nmt[1]
    assert round_trip.pick([made], bonus)[0].text == winner
    assert round_trip.nmt_cannot_lose(made, bonus) == (nmt == ("n", 0.8))
