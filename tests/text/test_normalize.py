import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridmt_ray.text.normalize import normalize


@pytest.mark.parametrize(
    ("lang", "text", "expected"),
    [
        ("vi", unicodedata.normalize("NFD", "khoá tuỳ ý"), "khóa tùy ý"),
        ("vi-VN", "HOÀ hòan qúy quỳ khuỷu Ðà", "HÒA hoàn quý quỳ khuỷu Đà"),
        ("vi", "\ufeffbánh\xa0r\xadăng\u200b  nhỏ\r\n", "bánh răng nhỏ"),
        ("ja", "ｷﾞｱ（１２ａ）\u3000ﾊﾞﾈ｡", "ギア(12a) バネ。"),
        ("en", "ﬁlter\x00mesh K\u20117 so\u200cft", "filter mesh K-7 soft"),
        ("en", "a\ud800", "a\ufffd"),
    ],
)
def test_spellings_become_one(lang, text, expected):
    assert normalize(text, lang) == expected


@pytest.mark.parametrize(
    "text", ["10³ m² CO₂ ½ ① ℃ ㎡ ™ µ", "র\u200d্যা ক্\u200cষ", "👩🏽\u200d🔬", "hoà"]
)
def test_what_has_a_meaning_stays(text):
    assert normalize(text, "as") == text


@settings(max_examples=300, derandomize=True, database=None)
@given(st.text("oauyqhnÐòàỳù\u0300\u0323ｶﾞＡ \u200d\xad") | st.text(), st.sampled_from(["vi", "ja"]))
def test_normalising_twice_changes_nothing(text, lang):
    once = normalize(text, lang)
    assert normalize(once, lang) == once


def test_a_zero_width_space_parts_syllables_but_not_letters():
    assert normalize("khách\u200bhàng thi\u200bết ti\u200bmer", "vi") == "khách hàng thiết timer"
