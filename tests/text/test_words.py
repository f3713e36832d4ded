import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridmt_ray.text.casing import learn_casing
from hybridmt_ray.text.detokenize import join_words
from hybridmt_ray.text.vietnamese_words import join_compounds, learn_compounds
from hybridmt_ray.text.words import split_words


@pytest.mark.parametrize(
    ("lang", "text", "words"),
    [
        (
            "ja",
            "軸12aは0.5mmのstainless steelである。",
            "軸 12a は 0.5mm の stainless steel で ある 。",
        ),
        ("vi", "Số sê-ri (1.000), %(name)s...", "Số sê-ri ( 1.000 ) , %(name)s ..."),
        ("as", "অসমীয়া ভাষা।", "অসমীয়া ভাষা ।"),
        ("zh", "轴12转动", "轴 12 转 动"),
    ],
)
def test_splitting(lang, text, words):
    assert split_words(text, lang) == words.split()


def test_the_papers_tokens_part_digits_and_symbols():
    assert split_words("trục 12a-3", "vi", single_digits=True) == ["trục", "1", "2", "a", "-", "3"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.text(st.characters(codec="utf-8") | st.sampled_from("軸はカー a1.,-'%\u0301\u3099")),
    st.booleans(),
)
def test_splitting_and_joining_lose_nothing_but_spaces(text, single_digits):
    for lang in ("ja", "vi"):
        words = split_words(text, lang, single_digits)
        assert "".join(words) == "".join(text.split())
        assert "".join(join_words(words, lang, text).split()) == "".join(words)


@pytest.mark.parametrize(
    ("lang", "text"),
    [
        ("vi", 'Ông nói: "trục (12) và/hoặc vỏ, 5%", rồi đi.'),
        ("en", "The R&D team paid $5 (see A|B)."),
        ("ja", "基板はstainless steel製で、「12 13」とA-1を含む。"),
    ],
)
def test_joining_restores_ordinary_text(lang, text):
    assert join_words(split_words(text, lang), lang, text) == text


def test_japanese_habits_do_not_reach_vietnamese():
    words = ["trục", "(", "12", ")", "XML", ",", "PDF"]
    assert join_words(words, "vi", "軸(12)XML,PDF", {2, 4, 6}) == "trục (12) XML, PDF"


@pytest.mark.parametrize("lang", ["vi", "ja"])
def test_copied_numbers_and_words_never_merge(lang):
    assert join_words(["1", "2", ",", "3"], lang, "12 1 2,3", {0, 1, 3}) == "1 2, 3"
    assert join_words(["a", "B"], lang, "aB a thing B", {0, 1}) == "a B"
    assert join_words(["12", "a"], lang, "12a 12, a", {0}) == "12 a"
    assert join_words(["1", "2", "a"], lang, "12a", single_digits=True) == "12a"
    assert join_words(["1", "2", ".", "5"], lang, "12,5", single_digits=True) == "12.5"
    assert join_words(["2", ",", "5"], lang, "2、5", single_digits=True) == "2, 5"


def test_capitals_open_sentences_but_leave_verbatim_words():
    words = ["“", "một", ".", "pH", ".", "ba", ".", "bốn"]
    assert join_words(words, "vi", verbatim={5}, capitals=True) == "“Một. pH. ba. Bốn"


def test_truecasing_keeps_names():
    lines = [
        "The cat saw the Bill",
        "Bill saw a new cat",
        "New York saw New York a new way",
        "A cat",
    ]
    spellings = sorted({word for line in lines for word in line.split()})
    words = np.array([spellings.index(word) for line in lines for word in line.split()], np.int32)
    starts = np.array([0, 5, 10, 18])
    casing = learn_casing(spellings, words, starts)
    assert [spellings[word] for word in casing.words[starts]] == ["the", "Bill", "New", "a"]
    assert casing.capitalises


def test_syllables_that_stick_together_become_words():
    others = ["có", "là", "và", "của", "một", "các"]
    sentences = [[left, "thiết", "bị", right] for left in others for right in others]
    compounds = learn_compounds(sentences)
    assert join_compounds(["Thiết", "bị", "có", "thiết"], compounds) == ["Thiết bị", "có", "thiết"]
    assert join_compounds([], compounds) == []
