import random
import re
from collections import Counter

import pytest
import torch

from hybridmt_ray.nmt.engine import NmtEngine
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.text.loops import find_loop
from hybridmt_ray.text.segment import Constraint, Segment
from tests.nmt import toy

DIRECTION = Direction("en", "ja", "model", length_limit=1.0)
SPANS = ["1", "12", "120", "12a", "1.5", "5", "(107)", "%s", "XQ", "☃", "【0012】", "H₂O", "</s>"]
TERMS = ["軸", "歯車", "蓋を", "鬱蒼", "drive shaft"]


def segment(text, *constraints):
    """Each constraint is (source text, target); a different target makes it a term."""
    listed, position = [], 0
    for source, target in constraints:
        start = text.index(source, position)
        position = start + len(source)
        listed.append(Constraint(start, position, target, source != target))
    return Segment(text, tuple(listed))


def occurrences(span, text):
    """Of a span that is no part of a longer word or number."""
    before = (
        r"(?<![A-Za-z\d])(?<!\d\.)" if span[0].isdigit() else "(?<![A-Za-z])" * span[0].isalpha()
    )
    after = r"(?![A-Za-z\d])(?!\.\d)" if span[-1].isdigit() else "(?![A-Za-z])" * span[-1].isalpha()
    return len(re.findall(before + re.escape(span) + after, text))


@pytest.mark.parametrize("seed", range(3))
def test_even_a_random_model_writes_what_is_demanded_and_no_other_digit(vocabulary, seed):
    draw = random.Random(seed)
    segments = []
    for _ in range(12):
        spans = [(span, span) for span in draw.choices(SPANS, k=draw.randrange(7))]
        terms = [("part", term) for term in draw.choices(TERMS, k=draw.randrange(3))]
        segments.append(
            segment(" of ".join(["it", *(s for s, _ in spans + terms)]), *spans, *terms)
        )
    model = toy.random_model(vocabulary, seed)
    with torch.no_grad():
        model.output_bias[[vocabulary.target.numbers[piece] for piece in "1.%saXQ"]] += 2
    results = Network(model, vocabulary).search_strictly(DIRECTION, segments, 4)
    for asked, candidates in zip(segments, results, strict=True):
        assert candidates
        spans = Counter(c.target for c in asked.constraints if not c.is_term)
        terms = Counter(c.target for c in asked.constraints if c.is_term)
        numbers = Counter(re.findall(r"\d+(?:[.,]\d+)*", " ".join(spans.elements())))
        for text, _ in candidates:
            assert text.strip() and "<unk>" not in text
            assert {span: occurrences(span, text) for span in spans} == spans, text
            assert Counter(re.findall(r"\d+(?:[.,]\d+)*", text)) == numbers, text
            assert all(text.count(term) >= times for term, times in terms.items())


@pytest.mark.parametrize("favourites", [["軸"], ["</s>"], ["▁"], ["7"], ["<unk>"], ["軸", "蓋"]])
def test_a_model_that_wants_one_thing_gives_no_loop_and_no_blank(vocabulary, favourites):
    model = toy.random_model(vocabulary)
    with torch.no_grad():
        model.output_bias[[vocabulary.target.numbers[piece] for piece in favourites]] += 30
    asked = [Segment("the gear turns the shaft and lifts the cover")]
    (((text, _), *_),) = Network(model, vocabulary).search_strictly(DIRECTION, asked, 4)
    assert text.strip() and not re.search(r"\d", text)
    assert find_loop(text, spaced=False) is None, text


def test_demands_land_where_they_belong(trained):
    engine = NmtEngine.load(trained, *toy.LANGS)
    asked = [
        segment("the gear 7 turns the shaft.", ("7", "7")),
        segment("the gear 7 turns the shaft.", ("gear", "歯車"), ("7", "7"), ("shaft", "軸")),
        segment("the gear 7 turns the shaft."),
    ]
    found = engine.translate(asked, strict=True)
    assert [candidates[0].text for candidates in found] == ["歯車7は軸を回す。"] * 3
    scores = engine.score([(asked[0].text, "歯車7は軸を回す。")])
    forced = scores["log_probability"][0] / scores["tokens"][0] ** engine.direction.length_penalty
    assert found[0][0].score == pytest.approx(forced, abs=0.02)


def test_a_spaced_language_gets_its_spaces(trained):
    engine = NmtEngine.load(trained, "ja", "en")
    asked = segment("歯車7は軸を回す。", ("歯車", "gear"), ("7", "7"))
    assert engine.translate([asked], strict=True)[0][0].text == "the gear 7 turns the shaft."
