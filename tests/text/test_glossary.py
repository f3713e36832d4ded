from hypothesis import given, settings
from hypothesis import strategies as st

from hybridmt_ray.text.glossary import Glossary
from hybridmt_ray.text.prepare import Preparer
from hybridmt_ray.text.segment import Constraint

ASCII = frozenset(map(chr, range(32, 127)))
phrases = st.lists(st.sampled_from(["a", "ab", "b", "+"]), min_size=1, max_size=4).map(" ".join)


def found(entries, lang, text):
    return [span.output for span in Glossary(entries, lang, "xx").find(text)]


def prepare(entries, row, **options):
    return Preparer("en", "de", ASCII, Glossary(entries, "en", "de"), **options).prepare(row)


def test_the_longest_match_wins_on_word_boundaries():
    entries = [("shaft", "a"), ("drive shaft", "b"), ("shaft bearing cap", "c"), ("C++", "d")]
    text = "Drive shaft, crankshaft, shafts, drive shaft bearing cap, C++"
    assert found(entries, "en", text) == ["b", "c", "d"]


def test_japanese_terms_match_whole_words():
    assert found(
        [("京都", "a"), ("ﾓｰﾀ", "b"), ("軸", "c")], "ja", "東京都と京都のモータ軸"
    ) == list("abc")


def test_a_vowel_sign_continues_a_word():
    assert found([("কৰ", "a")], "as", "কৰি কৰ") == ["a"]


def test_case_matters_for_acronyms_and_between_entries():
    entries = [("IT", "a"), ("Polish", "b"), ("polish", "c"), ("Apple", None)]
    assert found(entries, "en", "it IT polish Polish apple Apple") == ["a", "c", "b", "Apple"]


def test_a_term_reaches_the_engine_as_a_constraint_on_its_own_words():
    [segment] = prepare([("CO2 laser", "CO2-Laser")], "a CO2 laser 7").segments
    assert segment.text == "a CO2 laser 7"
    assert segment.constraints == (Constraint(2, 11, "CO2-Laser", True), Constraint(12, 13, "7"))


def test_a_term_is_not_found_inside_an_address():
    layout = prepare([("shaft", "Welle")], "see www.a.example/shaft")
    assert layout.assemble(["siehe A1"]) == "siehe www.a.example/shaft"


def test_a_term_that_no_engine_can_write_is_still_delivered():
    layout = prepare([("nozzle", "Düse")], "the nozzle", target_alphabet=ASCII)
    assert layout.assemble(["die " + layout.segments[0].constraints[0].target]) == "die Düse"


def test_a_row_that_is_one_term_needs_no_engine():
    layout = prepare([("nozzle", "Düse")], "Nozzle (4)")
    assert layout.assemble([]) == "Düse (4)"


def test_terms_side_by_side_are_put_in_order_by_the_engine():
    [segment] = prepare([("safety", "Sicherheit"), ("valve", "Ventil")], "safety valve").segments
    assert [constraint.target for constraint in segment.constraints] == ["Sicherheit", "Ventil"]


def test_an_acronym_is_found_in_a_title():
    [segment] = prepare([("IT", "EDV")], "NEW IT SYSTEM").segments
    assert segment == ("New it system", (Constraint(4, 6, "EDV", True),))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(phrases, max_size=6), phrases, phrases)
def test_a_term_is_found_just_where_a_plain_search_finds_one(terms, left, right):
    text = f"{left} {right}"
    outputs = found([(term, term) for term in terms], "en", text)
    present = [term for term in terms if f" {term} " in f" {text} "]
    assert set(outputs) <= set(present)
    assert max(map(len, outputs), default=0) == max(map(len, present), default=0)
