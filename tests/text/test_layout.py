"""Splitting and protecting, then joining and restoring."""

# ruff: noqa: SIM905

import pickle
import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from hybridmt_ray.text.normalize import normalize
from hybridmt_ray.text.prepare import Preparer
from hybridmt_ray.text.sentences import MAX_SPACED_CHARACTERS, MAX_SPANS
from hybridmt_ray.text.unknown import LOOK_ALIKES
from hybridmt_ray.text.verify import Verifier

ASCII = frozenset(map(chr, range(32, 127)))
ALPHABET = ASCII | set("trụcđượắpĐ軸をはの。、ローラ") | set(LOOK_ALIKES)
PIECES = [
    *"trục được lắp TRỤC ĐƯỢC the Shaft Fig. is of made 軸を ローラ は 篩 𠮷 。 、 「 」".split(),
    *"12 12a (7) (12,14) 0,5 1.000 20 30 A1 B2 3万 mm % ℃ 10³ Al2O3 K-7 1st 2つ A μ".split(),
    *"<b> </b> <i> </i> <x1/> <sub> </sub> <br/> </s> 【 】 %s %(name)s {0} &amp; `x`".split(),
    *". , ; : ! ? - ( ) < > = ' \" / ・・・ • 🔧 ◎ https://a.example/b?c=1 ১২ কৰি".split(),
    *"x f(x) Fe + ^ [ ] [b] [/b] $ 千二百度 KHÔNG".split(),
    *[" "] * 30,
    *["\n", "\t", "\r\n", "\xa0", "\u200b", "\0", "１２", "ﾓ", "\ufffc", "word " * 40, "軸を" * 50],
]
rows = st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(max_size=40)
languages = st.sampled_from(["vi", "ja", "en", "de", "fr", "as"])
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@cache
def preparer(source, target):
    return Preparer(source, target, ALPHABET)


@cache
def verifier(source, target):
    return Verifier(source, target, 1.0)


def echo(layout):
    return layout.assemble([segment.text for segment in layout.segments])


@seeded
@given(rows, languages)
def test_any_text_comes_back(row, lang):
    result = echo(preparer(lang, lang).prepare(row))
    assert normalize(result, lang) == normalize(row, lang)
    assert re.findall(r"[\t\n\r\x85\u2028]", result) == re.findall(r"[\t\n\r\x85\u2028]", row)


@seeded
@given(rows, languages, languages)
def test_segments_are_fit_for_an_engine(row, source, target):
    for segment in preparer(source, target).prepare(row).segments:
        assert segment.text == " ".join(segment.text.split()) != ""
        assert len(segment.constraints) <= MAX_SPANS
        assert len(segment.text) <= MAX_SPACED_CHARACTERS + 40 + 2 * MAX_SPANS
        assert ALPHABET.issuperset(segment.text)
        edges = [edge for constraint in segment.constraints for edge in constraint[:2]]
        assert edges == sorted(edges)


@seeded
@given(rows, rows, languages, languages)
def test_whatever_an_engine_writes_is_mended(row, junk, source, target):
    checks = verifier(source, target)
    for segment in preparer(source, target).prepare(row).segments:
        _, mended, _ = checks.safest(segment, [normalize(junk, target)])
        remaining = set(checks.flags(segment, mended))
        assert remaining <= {"too_short", "too_long", "copied", "loop", "missing_term"}


words = st.sampled_from(["red ", "the shaft ", "Stop. Go ", "12 ", "\n", "<x1/>", " "])
documents = st.recursive(
    words,
    lambda inner: st.tuples(st.sampled_from("biu"), st.lists(inner, max_size=4)).map(
        lambda element: f"<{element[0]}>{''.join(element[1])}</{element[0]}>"
    ),
    max_leaves=12,
)


@seeded
@given(st.lists(documents, max_size=4).map("".join))
def test_tags_keep_their_words_when_an_engine_reverses_everything(row):
    def contents(text):
        root = etree.fromstring(f"<row>{text}</row>")
        return sorted(
            (node.tag, sorted(re.findall(r"[a-z]+|\d+", " ".join(node.itertext()).lower())))
            for node in root.iter()
        )

    layout = preparer("en", "de").prepare(row)
    result = layout.assemble([" ".join(s.text.split()[::-1]) for s in layout.segments])
    assert contents(result) == contents(row)


def test_a_layout_survives_pickling():
    layout = preparer("en", "ja").prepare("Press <b>Save</b> at 10³ Pa.")
    assert pickle.loads(pickle.dumps(layout)) == layout


def test_a_span_that_an_unchecked_translation_lacks_is_still_delivered():
    layout = preparer("en", "de").prepare("See https://a.example/b now")
    assert layout.assemble(["Siehe jetzt"]) == "Siehe jetzt https://a.example/b"


@pytest.mark.parametrize(
    ("source", "target", "row", "translations", "expected"),
    [
        ("ja", "vi", "軸を。軸は。", ["Một.", "Hai."], "Một. Hai."),
        ("en", "ja", "It turns. It stops.", ["回る。", "止まる。"], "回る。止まる。"),
        ("ja", "en", "(1)軸を", ["Shaft"], "(1) Shaft"),
        ("en", "de", "  - shaft\r\n\tgear ", ["Welle", "Rad"], "  - Welle\r\n\tRad "),
        ("en", "de", "WATER FILTER FOR 12a", ["Filter für 12a"], "FILTER FÜR 12a"),
        ("en", "de", "<g1>\U000e01e1</g1> shaft", ["A1 Welle"], "<g1>\U000e01e1</g1> Welle"),
        ("en", "de", "<b>Save</b> it", ["Speichern.", "A1 es."], "<b>Speichern</b> es."),
        ("ja", "en", "軸1、2、3、4を", ["Shafts 20"], "Shafts 1, 2, 3, 4"),
        ("en", "de", "12 . . . . shaft", ["Welle"], "12 . . . . Welle"),
        ("ja", "vi", "軸は12月8日", ["Trục ngày 8 tháng Mười Hai"], "Trục ngày 8 tháng Mười Hai"),
        ("en", "ja", "a 5 mm gap", ["5mmの隙間"], "5 mmの隙間"),
        ("ja", "en", "軸を" * 40 + "、" + "軸は" * 40, ["One.", "The two."], "One, the two."),
        ("ja", "en", "軸を" * 40 + "、" + "軸は" * 40, ["One,", ", two."], "One, two."),
    ],
)
def test_joining_follows_the_target_language(source, target, row, translations, expected):
    assert preparer(source, target).prepare(row).assemble(translations) == expected
