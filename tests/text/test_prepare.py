"""What is protected, what is rewritten, and where rows are cut."""

import pytest

from hybridmt_ray.text.names import translated_names
from hybridmt_ray.text.prepare import Preparer
from hybridmt_ray.text.unknown import readable_alphabet


def prepare(source, target, row, unknown="", **options):
    alphabet = frozenset(map(chr, [*range(0x250), *range(0x900, 0x2000), *range(0x3000, 0xA000)]))
    return Preparer(source, target, alphabet - set(unknown), **options).prepare(row)


def protected(layout):
    """What is left of a row when the engine writes its constraints and nothing else."""
    texts = ["¦".join(c.target for c in segment.constraints) for segment in layout.segments]
    return layout.assemble(texts)


@pytest.mark.parametrize(
    ("lang", "row", "expected"),
    [
        ("vi", "chốt 4b và 17' trong vỏ (8, 9a; 10)", "4b¦17'¦(8, 9a; 10)"),
        ("vi", "xem US 7,654,321 B2 và WO 2011/098765", "US 7,654,321 B2¦WO 2011/098765"),
        ("ja", "特開平８－２３４５６７号を見る", "特開平8-234567"),
        ("en", "mix NaCl, Ca(OH)2 and In0.2Ga0.8N", "NaCl¦Ca(OH)2¦In0.2Ga0.8N"),
        ("en", "use 5'-ACGTTGCA-3' or Gly-Ala-Ser here", "5'-ACGTTGCA-3'¦Gly-Ala-Ser"),
        ("en", "so F = ma + kx², in m/s", "F = ma + kx²¦m/s"),
        ("en", "at -5 °C and 2×10⁻⁶ mol/L", "-5 °C¦2×10⁻⁶¦mol/L"),
        (
            "en",
            "see (https://a.example/b(1)?c=2), or me@a.example.",
            "https://a.example/b(1)?c=2¦me@a.example",
        ),
        ("en", "open /etc/app.conf or user_name.", "/etc/app.conf¦user_name"),
        ("en", "give %(a)s, %1$d, {0} and {{ b.c }}", "%(a)s¦%1$d¦{0}¦{{ b.c }}"),
        ("en", "the </s> and <unk> and &lt; stay", "</s>¦<unk>¦&lt;"),
        ("en", "do NOT wire the MOSFET to PWM on an iPhone", "PWM¦iPhone"),
        ("en", "a 50% share of the 2nd file(s)", "50%"),
        ("ja", "これは cold rolled steel でＥメールではない", "cold rolled steel"),
        ("vi", "ghi chú: the lid is made of tin, xem lại", "the lid is made of tin"),
        ("vi", "đường A-A' của DE 10 2015 001 234 A1", "A-A'¦DE 10 2015 001 234 A1"),
        ("vi", "vay của Bank of America theo đơn", ""),
        ("ain", "a=kor huci e=hawean", ""),
        ("as", "মীখা ৫ চাওক", "5"),
        ("vi", "thêm K3[Fe(CN)6] và -(CH2)n-COOH, Li+ di chuyển", "K3[Fe(CN)6]¦(CH2)n-COOH¦Li+"),
        ("vi", "khi y = ax + b và 0<x≤1 (xem f(x))", "y = ax + b¦0<x≤1¦f(x)"),
        ("en", "if it is < 5 or a<b and c>d", "< 5¦a<b¦c>d"),
        ("vi", "X là Cu, Ca hoặc Fe-Cr, cách d theo mm", "X¦Cu¦Ca¦Fe-Cr¦d¦mm"),
        ("vi", "In đơn từ Ba Lan vào thứ Ba, ở Na Uy", ""),
        ("en", "As Tom ’ s x-ray shows, e. g. here", ""),
        ("vi", "khí CO qua mạng LAN, KHI NÀO cần", "CO¦LAN"),
        ("vi", "theo ISO 9001 và 15/2020/NĐ-CP", "ISO 9001¦15/2020/NĐ-CP"),
        ("vi", "mở a.example/b-c hay log-2.old.txt", "a.example/b-c¦log-2.old.txt"),
        ("ja", "詳細はhttps://a.example/wiki/特許を見る", "https://a.example/wiki/特許"),
        ("ja", "これは Roe et al. の本", "Roe et al."),
        ("en", "greet :name, $1, [[user]] or <%= who %>", ":name¦$1¦[[user]]¦<%= who %>"),
        ("en", 'tick <input type="box" autofocus> now', '<input type="box" autofocus>'),
        ("vi", "Valve 8 opens slowly, xem lại", "Valve 8 opens slowly"),
    ],
)
def test_spans(lang, row, expected):
    assert protected(prepare(lang, "xx", row)) == expected


@pytest.mark.parametrize(
    ("source", "target", "row", "expected"),
    [
        ("vi", "ja", "rộng từ 1,25 đến 2,75 mm", "1.25¦2.75 mm"),
        ("vi", "ja", "nặng 1.234,5 kg với 2.000 hạt", "1,234.5 kg¦2,000"),
        ("vi", "ja", "có 7,200 người", "7,200"),
        ("vi", "ja", "tấm 16,18 và (20,22) ở mục 2.100", "16,18¦(20,22)¦2.100"),
        ("vi", "ja", "máy 192.168.100.200", "192.168.100.200"),
        ("vi", "ja", "giá 1,5 triệu hay 3-5 tỷ", "150万¦30億-50億"),
        ("vi", "ja", "giá 6,500 triệu", "6,500百万"),
        ("vi", "ja", "bảng 4 tỷ lệ với", "4"),
        ("ja", "vi", "約１２万５千個と２億５０００万円と三万回", "125.000¦250 triệu¦30.000"),
        ("ja", "vi", "電極２０１，２０２を１，２００℃で０．２ｍｍ", "201,202¦1.200℃¦0,2mm"),
        ("ja", "vi", "図２．１と第５，４３２，１０９号の軸３万能", "2.1¦5,432,109¦3"),
        ("en", "de", "arm 2.1 is 2.5 mm from pins 100,200", "2.1¦2,5 mm¦100,200"),
        ("ja", "en", "全体の３分の２を", "2/3"),
        ("ja", "en", "これら３つと軸２つ", "2"),
        ("en", "fr", "some 12,000 cycles", "12 000"),
        ("fr", "en", "soit 12 000 tours entre 2,5 et 6,5", "12,000¦2.5¦6.5"),
        ("de", "ja", "etwa 2 Milliarden Teile", "20億"),
        ("ja", "de", "約１００万と２００万の", "1 Million¦2 Millionen"),
        ("ja", "vi", "平成３１年３月１５日に", "ngày 15 tháng 3 năm 2019"),
        ("ja", "en", "令和元年に、また５月に", "2019¦May"),
        ("ja", "en", "昭和５年(1930年)に", "5¦1930"),
        ("vi", "ja", "nộp ngày 9 tháng Mười một năm 2020", "2020年11月9日"),
        ("en", "de", "filed on March 3rd, 2001", "3. März 2001"),
        ("de", "fr", "am 1. Mai 1999", "1er mai 1999"),
        ("ja", "vi", "平成三十年四月二十一日に千二百度で", "ngày 21 tháng 4 năm 2018¦1.200"),
        ("ja", "en", "三十三間堂と八百屋", ""),
        ("vi", "ja", "tấm 1,2x2,4 m, tỷ lệ 1:2,5, liều 10.000IU", "1.2x2.4 m¦1:2.5¦10,000IU"),
        ("vi", "ja", "ma sát 1,35 tăng 2,4 ở chốt 3,4 và 8,12", "1.35¦2.4¦3,4¦8,12"),
        ("vi", "ja", "cảm biến áp suất 12,14 và tấm 5,6 lần lượt", "12,14¦5,6"),
        ("vi", "ja", "các van lưu lượng 3,4 dày 12,14 mm", "3,4¦12.14 mm"),
        ("vi", "ja", "các mẫu được giữ trong 1,5 giờ", "1.5"),
        ("vi", "ja", "dung môi là 1,4-dioxan", "1,4"),
        ("ja", "vi", "分子量１２，５００で１２５，５００円のＵＳＢ２．０", "12.500¦125.500¦USB2.0"),
        ("en", "de", "use Ubuntu 20.04 with a gain 1.05", "20.04¦1,05"),
    ],
)
def test_quantities_and_dates_keep_their_value(source, target, row, expected):
    assert protected(prepare(source, target, row)) == expected


@pytest.mark.parametrize(
    ("lang", "row", "expected"),
    [
        (
            "en",
            "See Fig. 3. Dr. J. Roe agrees, e.g. Here.",
            ["See Fig. 3.", "Dr. J. Roe agrees, e.g. Here."],
        ),
        (
            "de",
            "Der 2. Hebel nach Anspruch 1. Die Welle.",
            ["Der 2. Hebel nach Anspruch 1.", "Die Welle."],
        ),
        ("ja", "「止まれ。」と言う。回す．次へ", ["「止まれ。」と言う。", "回す.", "次へ"]),
        ("as", "মই যাওঁ। তুমি আহা।", ["মই যাওঁ।", "তুমি আহা।"]),
        ("ja", "【請求項１】装置。", ["請求項1", "装置。"]),
        ("ja", "１…本体、２ａ…蓋", ["本体", "蓋"]),
        ("en", "[0012] a) Open it\tShut it", ["Open it", "Shut it"]),
        ("en", "<p>One</p><p>Two <code>x y</code></p>", ["One", "Two A1"]),
        ("vi", "MÁY LỌC LED", ["Máy lọc LED"]),
        ("en", "Go [b]up[/b] or ＜i＞down＜/i＞", ["up", "down", "Go A1 or B2"]),
        ("en", "; ".join(["a long arm"] * 40), ["a long arm"] * 40),
    ],
)
def test_cuts(lang, row, expected):
    assert [segment.text for segment in prepare(lang, "xx", row).segments] == expected


@pytest.mark.parametrize("row", ["", " \u3000", "＊＊＊", "204", "XR-7/B", "(31b)", "<x1/> %s"])
def test_a_row_without_words_passes_through(row):
    layout = prepare("vi", "ja", row)
    assert not layout.segments
    assert layout.assemble([]) == row


def test_a_stand_in_is_nothing_else_in_its_segment():
    [segment] = prepare("en", "ja", "twenty of A1 and 30 need 123456 www.a.example").segments
    assert segment.text == "twenty of A1 and 30 need 50 B2"


def test_unknown_characters_are_kept_from_the_engine_and_delivered():
    layout = prepare("ja", "vi", "金属坩堝に『◎』を", unknown="堝『』")
    assert layout.segments[0].text == '金属A1に"B2"を'
    assert protected(layout) == "坩堝¦◎"


def test_a_sentence_of_unknown_words_is_delivered_with_a_flag():
    layout = prepare("ja", "vi", "坩堝", unknown="堝")
    assert (layout.assemble([]), layout.flags) == ("坩堝", ("copied",))
    assert prepare("ja", "vi", "特開平８－２３４５６７ ◎").flags == ()


def test_an_imported_model_reads_the_kanji_that_the_corpus_lacks():
    corpus = {*map(chr, range(0x4E00, 0x4F00)), "a", "◎"}
    assert readable_alphabet(corpus, {"一", "堝", "a", "Я", "★"}) == {"一", "堝", "a"}


def test_stressed_words_reach_the_engine_in_small_letters():
    [segment] = prepare("vi", "ja", "Lưu ý: KHÔNG MỞ VAN khi LED sáng").segments
    assert segment.text == "Lưu ý: không mở van khi LED sáng"


def test_an_acronym_that_the_corpus_translates_is_left_to_the_engine():
    pairs = [("thuế GTGT dạng PDF", "PDFの付加価値税")] * 2
    names = frozenset(translated_names(pairs, "vi"))
    assert protected(prepare("vi", "ja", pairs[0][0], translated_names=names)) == "PDF"
    layout = prepare("ja", "vi", "in は in-situ で", translated_names=frozenset(["in"]))
    assert protected(layout) == "in-situ"


def test_without_protection_rows_are_only_normalised_and_split():
    layout = prepare("vi", "ja", "Dày ０,５ mm. Xem <b>7</b>.", protect=False)
    assert [tuple(s) for s in layout.segments] == [("Dày 0,5 mm.", ()), ("Xem <b>7</b>.", ())]


def test_tags_nested_without_limit_come_back():
    row = "<b>go " * 2000 + "</b>" * 2000
    layout = prepare("en", "de", row)
    assert layout.assemble([segment.text for segment in layout.segments]) == row
