import random
import re
from collections import Counter

import pytest

from hybridmt_ray.errors import UserError
from hybridmt_ray.scoring.corpus import corpus_bleu
from hybridmt_ray.smt.engine import SmtEngine
from hybridmt_ray.smt.training import train_smt
from hybridmt_ray.text.casing import capitalise
from hybridmt_ray.text.segment import Constraint, Segment


def best(engine, texts):
    return [found[0].text for found in engine.translate([Segment(text) for text in texts])]


def test_both_directions_learn_the_grammar(forward, backward, smt_pairs):
    vietnamese, japanese = zip(*smt_pairs["test"], strict=True)
    assert corpus_bleu(best(forward, vietnamese), japanese, "ja") > 60
    written = best(backward, japanese)
    assert corpus_bleu(written, vietnamese, "vi") > 60
    assert all(text[0].isupper() and not re.search(r" [.,)]|\( ", text) for text in written)


def test_candidates_are_distinct_and_do_not_depend_on_the_batch(forward, smt_pairs):
    segments = [Segment(vi) for vi, _ in smt_pairs["test"][:10]]
    together = forward.translate(segments, 30)
    assert together == [forward.translate([segment], 30)[0] for segment in segments]
    assert [found[:1] for found in together] == forward.translate(segments)
    assert all(1 < len(found) == len({c.text for c in found}) <= 30 for found in together)


def test_numbers_are_neither_lost_nor_invented(forward, smt_pairs):
    chance = random.Random(0)
    for text, _ in smt_pairs["test"]:
        text = re.sub(r"\d+", lambda _: str(chance.randrange(13, 99999)), text)
        wanted = Counter(re.findall(r"\d{2,}", text))
        for candidate in forward.translate([Segment(text)], 10)[0]:
            assert Counter(re.findall(r"\d{2,}", candidate.text)) == wanted


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("side", [0, 1])
def test_any_constraint_is_written_once_and_verbatim(forward, backward, smt_pairs, side, strict):
    engine, chance = (forward, backward)[side], random.Random(side)
    targets = ["qX-7 (b)", "zeta  Function", "§§", "特殊な歯車", "a b c d e f g h i j k", "10³Pa"]
    for pair in smt_pairs["test"]:
        cuts = sorted(chance.sample(range(len(pair[side]) + 1), 6))
        constraints = tuple(
            Constraint(start, end, target, chance.random() < 0.5)
            for start, end, target in zip(
                cuts[::2], cuts[1::2], chance.sample(targets, 3), strict=True
            )
        )
        for candidate in engine.translate([Segment(pair[side], constraints)], 5, strict=strict)[0]:
            for *_, target, is_term in constraints:
                forms = {target, capitalise(target)} if is_term else {target}
                assert sum(map(candidate.text.count, forms)) == 1


def test_protecting_numbers_changes_nothing_where_they_were_right(forward, smt_pairs):
    for text, _ in smt_pairs["test"]:
        numbers = re.finditer(r"(?<![\w,.])\d{3}(?![\w,.])", text)
        constraints = tuple(Constraint(*number.span(), number[0]) for number in numbers)
        assert forward.translate([Segment(text, constraints)]) == forward.translate([Segment(text)])


def train_on(pairs, folder):
    train_smt(pairs * 5, [], ("en", "de"), folder)
    return SmtEngine.load(folder, "en", "de")


def test_strict_search_neither_repeats_a_span_nor_invents_a_number(tmp_path):
    pairs = [("converter", "NOx-Katalysator"), ("tool", "11"), ("three", "3")] * 3
    engine = train_on([*pairs, ("converter", "Katalysator"), ("tool", "Werkzeug")], tmp_path)
    segments = [Segment("NOx converter", (Constraint(0, 3, "NOx"),)), Segment("three tool")]
    span, number = (found[0].text for found in engine.translate(segments))
    assert span.count("NOx") == 2
    assert "11" in number
    spans, numbers = engine.translate(segments, 10, strict=True)
    assert {frozenset(c.text.split()) for c in spans} == {frozenset(["NOx", "Katalysator"])}
    assert {frozenset(c.text.split()) for c in numbers} == {frozenset(["3", "Werkzeug"])}


def test_a_term_that_drops_a_number_leaves_no_place_for_it(tmp_path):
    engine = train_on([("virus 19", "Erreger 19"), ("virus", "Erreger")], tmp_path)
    segment = Segment("virus 19", (Constraint(0, 8, "Erreger", is_term=True),))
    assert [candidate.text for candidate in engine.translate([segment], 10, strict=True)[0]] == [
        "Erreger"
    ]


def test_a_term_is_forced_only_where_the_search_misses_it(tmp_path):
    engine = train_on([("The red car.", "Das rote Auto."), ("Car.", "Auto.")], tmp_path)
    agreeing = Segment("The red car.", (Constraint(8, 11, "Auto", is_term=True),))
    differing = Segment("Car.", (Constraint(0, 3, "kleiner Wagen", is_term=True),))
    free, forced = engine.translate([agreeing, differing], hints=[[], ["Auto."]])
    assert free == engine.translate([Segment(agreeing.text)])[0]
    assert forced[0].text == "Kleiner Wagen."


def test_unknown_words_are_copied(forward, backward):
    assert "Zyxwv" in best(forward, ["Thiết bị Zyxwv."])[0]
    assert "xyzzy" in best(backward, ["xyzzyを備える。"])[0]


def test_any_length_works(forward, smt_pairs):
    long = " ".join(vi for vi, _ in smt_pairs["train"][:150])
    empty, blank, written = best(forward, ["", " ", long])
    assert (empty, blank) == ("", "")
    assert Counter(re.findall(r"\d{3}", written)) == Counter(re.findall(r"\d{3}", long))
    assert forward.translate([]) == []


def test_scores_prefer_the_true_translation(forward, smt_pairs):
    (source, right), (_, other) = smt_pairs["train"][:2]
    shuffled = "".join(reversed(forward.model.target.split(right)))
    pairs = [(source, text) for text in (right, other, shuffled, source, "")] + [("", right)]
    scores = forward.score(pairs)
    assert scores["lm"][0] > scores["lm"][2]
    assert scores["lexical_backward"][0] > scores["lexical_backward"][1]
    assert scores["uncovered_source"][0] < scores["uncovered_source"][4]
    assert scores["untranslated"][0] == 0 < scores["untranslated"][3]
    for index, pair in enumerate(pairs):
        assert {name: values[0] for name, values in forward.score([pair]).items()} == {
            name: values[index] for name, values in scores.items()
        }
    assert len(forward.score([])["lm"]) == 0


def test_a_missing_model_is_a_user_error(tmp_path):
    with pytest.raises(UserError, match="incomplete"):
        SmtEngine.load(tmp_path, "vi", "ja")
