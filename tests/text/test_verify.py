import pytest

from hybridmt_ray.text.segment import Constraint, Segment
from hybridmt_ray.text.verify import Verifier

RATIOS = {("en", "ja"): 0.45, ("vi", "ja"): 0.45, ("ja", "vi"): 2.3, ("ja", "en"): 2.6}


def case(pair, marked):
    """``[12]`` is a protected span and ``[shaft=Welle]`` a term."""
    text, constraints = "", []
    for index, piece in enumerate(marked.replace("]", "[").split("[")):
        source, is_term, target = piece.partition("=")
        if index % 2:
            span = len(text), len(text) + len(source)
            constraints.append(Constraint(*span, target or source, bool(is_term)))
        text += source
    langs = tuple(pair.split("-"))
    return Verifier(*langs, RATIOS.get(langs, 1.1)), Segment(text, tuple(constraints))


@pytest.mark.parametrize(
    ("pair", "source", "text"),
    [
        ("en-de", "The arm [12] holds pin [(12)] at [120].", "Bei 120 hält Arm 12 den Stift (12)."),
        ("en-ja", "Twenty-five men came in March.", "3月に25人が来た。"),
        ("vi-ja", "hai triệu người và ba mươi lăm xe", "200万人と35台の車"),
        ("ja-vi", "三千の兵が来た。", "Có 3.000 lính đã đến."),
        ("de-en", "Es sind einundzwanzig Teile.", "There are 21 parts."),
        ("ja-en", "2つの軸がある。", "There are two shafts."),
        ("ja-en", "[21]世紀の", "of the 21st century"),
        ("en-ja", "a gap of [5 mm]", "5mmの隙間"),
        ("en-de", "the [shaft=Welle] turns", "die Wellen drehen"),
        ("ain-ja", "iwan kosonte", "6枚の小袖"),
        ("vi-ja", "Google Analytics", "Google Analytics"),
        ("en-de", "no no no no way", "nein nein nein nein"),
    ],
)
def test_a_good_translation_is_clean(pair, source, text):
    verifier, segment = case(pair, source)
    assert verifier.flags(segment, text) == ()
    assert verifier.safest(segment, [text]) == (0, text, ())


@pytest.mark.parametrize(
    ("pair", "source", "text", "flags", "mended"),
    [
        ("en-de", "arm [12] turns", "Arm dreht", "missing_span", "Arm 12 dreht"),
        (
            "en-de",
            "arm [12] turns",
            "Arm 120 dreht",
            "missing_span invented_number",
            "Arm 12 dreht",
        ),
        ("en-de", "arm [12] turns", "Arm 12 dreht 12", "invented_number", "Arm 12 dreht"),
        (
            "en-de",
            "arm [(7)] turns",
            "Arm (1) dreht",
            "missing_span invented_number",
            "Arm (7) dreht",
        ),
        (
            "en-de",
            "arms [3] and [5]",
            "die Arme 3.5",
            "missing_span invented_number",
            "die Arme 3 5",
        ),
        ("vi-ja", "giá là [20]", "価格は20万です", "invented_number", "価格は20です"),
        ("ja-en", "2つの軸がある。", "There are shafts.", "missing_number", "2 There are shafts."),
        ("en-de", "use [%s] now", "nimm %s jetzt %s", "repeated_span", "nimm %s jetzt"),
        (
            "en-de",
            "use [{ab}] now",
            "nimm {a} jetzt",
            "missing_span invented_markup",
            "nimm {ab} jetzt",
        ),
        ("en-de", "read it", "<b>lies</b> www.a.example", "invented_markup", "lies"),
        ("en-de", "tea and jam", "Tee &amp; Mus", "invented_markup", "Tee & Mus"),
        ("en-de", "the red arm", "der <unk> Arm ⁇", "unknown_token", "der Arm"),
        ("en-de", "it turns well", "es dreht dreht dreht gut", "loop", "es dreht gut"),
        ("en-ja", "the shaft turns", "軸が回転回転回転する", "loop", "軸が回転する"),
        ("en-de", "the [shaft=Welle] turns", "die Achse dreht", "missing_term", "die Achse dreht"),
        ("en-de", "the arm turns", "the arm  turns .", "copied", "the arm turns ."),
        ("ja-vi", "軸が回る", "軸 が 回る", "copied", "軸 が 回る"),
        ("en-ja", "open the lid [21].", "21。", "too_short", "21。"),
        ("en-de", "the arm turns and the pin holds it", "Arm", "too_short", "Arm"),
        ("en-de", "arm", "Der Arm ist ein Teil der Anlage hier", "too_long", None),
        ("en-de", "arm [12] turns", "", "missing_span blank copied", "arm 12 turns"),
    ],
)
def test_a_fault_is_named_and_mended(pair, source, text, flags, mended):
    verifier, segment = case(pair, source)
    assert verifier.safest(segment, [text]) == (0, mended or text, tuple(flags.split()))


def test_the_safest_candidate_is_the_earliest_of_the_least_faulty():
    verifier, segment = case("en-de", "arms [12] and [14] turn")
    texts = ["", "die Arme drehen", "die Arme 12 drehen", "die Arme 14 drehen"]
    assert verifier.safest(segment, texts)[0] == 2


def test_a_month_may_be_a_name_but_not_another_month():
    verifier, segment = case("ja-vi", "[10月8日=ngày 8 tháng 10]と[2月1日=ngày 1 tháng 2]に来る")
    assert verifier.flags(segment, "đến ngày 8 tháng 10 và ngày 1 tháng Hai") == ()
    assert "missing_span" in verifier.flags(segment, "đến ngày 8 tháng Mười Hai và ngày 1 tháng 2")
