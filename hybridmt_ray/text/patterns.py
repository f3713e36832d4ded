"""The written forms of protected spans.

Every repetition is bounded or possessive, so matching takes time in proportion to the text.
"""

import re

from hybridmt_ray.text.languages import ACCENTED, GREEK, HAN, LATIN, SUPERSCRIPTS, Language
from hybridmt_ray.text.markup import ELEMENT, INDEX, TAG
from hybridmt_ray.text.quantities import SIMPLE_UNIT, quantity_pattern

URL = (
    r"(?i:(?:https?|s?ftps?|file|s3|gs)://|mailto:|www\.|doi:(?=10))"
    rf"(?:[!#-&(-;=?-_a-~{LATIN}]|(?<=\w)'(?=\w))*"
    rf"(?:[/=#][{HAN}ァ-ヺー]++|[{LATIN}0-9_/#=)%-])"
)
PLACEHOLDER = (
    r"%(?:\([\w. -]{1,64}\)|\d{1,2}\$)?[-+#0]?\d{0,2}(?:\.\d{1,2})?l{0,2}[sdifrxu@](?![a-z]{2})"
    r"|%(?<![\d%]%)(?:[A-Z_]{2,32}%|\d(?![\d.,])|[A-Za-z](?![A-Za-z]))|%%"
    r"|\{\{[^{}]{0,200}\}\}|\{%[^{}]{0,200}%\}|\{[A-Za-z]\w{0,20}+(?: \w{1,20}+){1,2}\}"
    r"|[$#%]?\{[\w.\[\]]{0,64}+(?:[!:,][^{}]{0,32})?\}|\$[A-Za-z_][A-Za-z0-9_]*+"
)
_OTHER_PLACEHOLDER = (
    r"\$(?=[^$]{0,200}?[=^_\\])[A-Za-z\\][^$]{0,200}+(?<! )\$(?!\w)|\$\([A-Za-z_]++\)"
    r"|\$\d(?![\d.,]*\d| ?(?:tr|t[ỷỉ]|[mb]ill|[万億]))|\[\[[\w.-]{1,64}+\]\]"
    rf"|(?<![^ (])[:@][a-z_][A-Za-z0-9_]*+(?![:{LATIN}])"
)
ENTITY = r"&(?:[A-Za-z]{2,8}|#\d{1,7}|#x[0-9A-Fa-f]{1,6});"
_OPAQUE = (
    rf"{ELEMENT}|{URL}|{TAG}|{ENTITY}|>>\w{{2,12}}<<|<\|\w{{1,32}}\|>|\[(?:UNK|PAD|CLS|SEP|MASK)\]"
    r"|[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}+@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++"
    r"|[A-Za-z0-9][A-Za-z0-9-]{0,63}+(?:\.[a-z0-9-]{1,63}+){1,8}+(?<=[a-z]{2})/[!#-&*-;=?-Z_a-z~]*"
    r"[A-Za-z0-9/]|(?=[A-Za-z0-9]{1,63}+-)[A-Za-z0-9_.-]{1,128}\.(?:com|org|net|txt|pdf|csv|xml"
    r"|json|html?|docx?|xlsx?|pptx?|png|jpe?g|zip|exe|py|js)(?![A-Za-z0-9])"
    r"|[A-Z]:\\[!-~]*[A-Za-z0-9\\]|(?<![\w/)>])~?(?:/[A-Za-z_.](?:\.?[A-Za-z0-9_-])*+){2,}+"
)
_INLINE_CODE = r"``.{1,200}?``|(?::[a-z:]{2,20}:)?`(?<!\w`)[^`\s][^`]{0,120}+(?<! )`(?![a-z])_{0,2}"
_OFFICES = "JP|US|EP|WO|DE|FR|GB|CN|KR|VN|TW|CA|AU|CH|AT|RU|PCT/[A-Z]{2}"
_PUBLICATION = (
    rf"(?:{_OFFICES})(?:[ -][ABU]\d?)?[ -]?[HS]?"
    rf"(?=[\d,./ -]{{6}})\d++(?:[-/,.]\d++| \d{{3}}(?!\d)|(?<=10) 20\d\d)*+"
    rf"(?: ?[ABCUTY]\d?(?![{LATIN}\d]| [a-z]{{4}}))?"
    r"|(?:[特実][開願公表]|再表)[昭平令]? ?\d++(?:[-−‐ー~]\d++)?"
    r"|SEQ\.? ID\.? N[Oo]s?[.:]{0,2} ?\d++"
    r"|\d++(?:/\d{4})?/[A-ZĐ]{2,6}+\d*+(?:-[A-ZĐ][A-Za-zĐ]++)*+|[cgp]\.(?=[A-Z\d])[A-Za-z0-9]{4,}+"
    r"|\+\d{1,3}(?:[ .-]\d{1,4}+){3,5}+|(?:[12]?\d?\d\.){3}[12]?\d?\d(?!\.?\d)"
)
_SIGN = r"[A-Za-z]{0,2}\d{1,5}[A-Za-z]{0,2}\d?['′″’\"]{0,3}"
_SIGN_LIST = rf"(?!0[.,]){_SIGN}(?: ?[,;、.~〜/–-] ?(?:{_SIGN}|[a-z]\b))*+"
_LETTER_SIGN = r"[A-Za-z]['′]?|[ivx]{2,4}|[IVX]{2,4}"
_NUMERALS = (
    rf"\( ?{_SIGN_LIST} ?\)|\[ ?{_SIGN_LIST} ?\]"
    rf"|(?<![{LATIN}])(?:\((?:{_LETTER_SIGN})\)|\[[A-Za-z]\])"
)
_PIECE = rf"[A-Za-z0-9{GREEK}{SUPERSCRIPTS}{INDEX}]"
_ELEMENTS = (
    "A[cglrstu]|B[aeir]?|C[adelorsu]?|Dy|E[ru]|Fe?|G[ade]|H[efgo]?|I[nr]?|Kr?|L[aiu]|M[gno]"
    "|N[abdei]?|Os?|P[bdrt]?|R[behu]|S[bceimnr]?|T[abehilm]|U|V|W|Xe|Yb?|Z[nr]"
)
_RESIDUE = "(?:Ala|Arg|As[np]|Cys|Gl[nuy]|His|Ile|Leu|Lys|Met|Phe|Pro|Ser|Thr|Trp|Tyr|Val|Xaa)"
_WORD_END = rf"(?![{LATIN}\d])"
_CODE = (
    # Letters with a digit, an index or a Greek letter among them: 12a, 11', Al2O3, K-7, 10³.
    rf"(?:[A-Z]{{1,8}}-|[a-z]-)?(?=[A-Za-z]{{0,40}}+[0-9{GREEK}{SUPERSCRIPTS}{INDEX}]){_PIECE}++"
    rf"(?:(?:(?<=\d)[.,](?=\d)|_){_PIECE}++"
    rf"|\({_PIECE}{{1,12}}\)(?=[\d{SUPERSCRIPTS}{INDEX}]){_PIECE}++)*+"
    rf"(?:['′″’]{{1,3}}+(?![{LATIN}]))?"
    rf"|[A-Z][a-z]?(?:\({_PIECE}{{1,12}}\)[\d{SUPERSCRIPTS}{INDEX}]{_PIECE}*+)++"
    rf"|(?:[ACGTU]{{6,}}+|[acgtu]{{10,}}+|{_RESIDUE}(?:[- ]{_RESIDUE})++|[A-Z]{{1,4}}&[A-Z]{{1,4}}"
    rf"|(?=[A-Z]{{1,4}}[a-z](?:[A-Z]|(?<![A-Z]{{2}}s)\b))(?>{_ELEMENTS}){{2,}}+|pH"
    r"|_{0,2}[A-Za-z][A-Za-z0-9]*+(?:(?:_++|\.(?=[a-z]{2}))[A-Za-z0-9]*+)++(?<![A-Za-z]\.)(?:\(\))?"
    rf"|{SIMPLE_UNIT}(?:/{SIMPLE_UNIT})++"
    r"|[A-Z]['′]?-[A-Z](?![a-z-])['′]?"
    rf"|(?=[A-Z][a-z]-)(?:{_ELEMENTS})(?:-(?:{_ELEMENTS}))++"
    rf"){_WORD_END}"
)
_CAPITALS = (
    r"(?:[A-Z]{2,}+s?|(?!Ma?c[A-Z]|[DL][aei][A-Z])[A-Za-z][a-z]*+[A-Z][A-Za-z]*+"
    rf"|(?:(?<=[\w,] )|(?<=[/|-])|^(?=.(?:$|[/|])))"
    rf"[A-HJ-Z]['′]?(?!-| ?['’]| ?\..)){_WORD_END}"
)
_CONSONANT = "b-df-hj-np-tv-xz"
# Variables, bare units and elements, in the languages in which they are known to be no words.
_SHORT_SYMBOLS = (
    rf"(?<![^ (])(?<!\w\(|['’] )(?<!\b[a-z]\. )(?:[{_CONSONANT}]|[km]g|[kcmn]m|ml|lx|[rp]pm"
    rf"|[{_CONSONANT.upper()}]"
    r"(?:['′]|out|ref|max|dd|ss|cc|th|[gd]s)?|Vin|T[gm]|M[wn]|R[az](?= [=\d]))"
    rf"(?![{LATIN}\d]|[-.]\w|\. (?:\d|[A-Za-z]\.)| ?['’]|(?<=[A-Z])\. )"
    rf"|(?=[A-Z][a-z](?![{LATIN}\d'’]|-\w| [A-ZĐÀ-Ý-]))(?:{_ELEMENTS})"
    rf"(?:(?<=[A-Z][{_CONSONANT}]|Fe)(?<!In|As|At|Al|Er|Os)|(?=, [A-Z][a-z]?\b)|(?<=[A-Z][a-z], ..)"
    r"|(?:(?<=[a-zà-ỹ,] ..)|(?<=[(/]..))(?<!In|Xe|Ba|Ca|La|As|At|He|Be|Er))(?<=[a-z])"
)
_SYMBOL = (
    r"@[-@]@?|\*\*|#(?=\d)|(?<![^ ])[\\^~*@](?![^ ])|"
    r"[-=]{1,2}>|<-|(?!(?<=[^\W\d]|[`'’])=[`'’]?[^\W\d])[<>=|]++|\+(?= ?\d)|(?<= )\+(?= )|\\[nrt]"
    "|[§©®°±×÷¼-¾†‡‰※\u2100-\u2bff\u3012\u3200-\u33ff\U0001f000-\U0001faff]"
    "[\u200d\u20e3\ufe0e\ufe0f\U000e0020-\U000e007f]*+"
)
# These may rightly become words, so they are checked by value instead.
_COUNTS = {
    "en": rf"\d++(?:st|nd|rd|th){_WORD_END}|\d{{1,3}}0s{_WORD_END}",
    "fr": rf"\d++(?:er|ère|ème){_WORD_END}",
    "ja": rf"(?<![-.,~〜{HAN}ァ-ヺー])(?<!\d、)"
    "(?:[1-9](?:つ|人|週間|[ヶヵかカ]月|[年日][間前後]|[年度番]目|[ヶヵかカ]国|試合"
    "|[機位名頭](?=[のがはをにで]))|1(?:度(?=[もだにの])|番(?!目)))",
}
_KANJI_DIGITS = "一二三四五六七八九十百千"
_KANJI_AMOUNT = (
    "(?<![数何幾〇一二三四五六七八九十百千万億.,0-9])(?!八百万の|千万[でなだ])"
    "(?:[一二三四五六七八九十百千]{1,7}+[万億兆](?![能全]))++[一二三四五六七八九十百千]{0,7}+"
    f"|(?<![数何幾〇{_KANJI_DIGITS}万億.,0-9])(?=.?[十百千])[{_KANJI_DIGITS}]{{2,7}}+"
    "(?=[度円個倍秒℃%]|回転|時間|[ミキ][リロ]|メートル|センチ|グラム|リットル|トン|パーセント)"
)
_FRACTION = r"(?P<below>\d{1,6}+)分の(?P<above>\d{1,6}+)(?![.,]\d|[A-Za-z℃%])"


def span_pattern(source: Language, target: Language) -> re.Pattern[str]:
    """Match up to the end of the first span, which is the last group and is named for its kind.

    In a script with spaces, the span must begin before the next one.
    """
    # Nothing starts at a space, at most letters, or in the middle of a Latin word.
    never_first = " ,.\u3001-\u3011\u3041-\u30ff\u4e00-\u9fff"
    if source.latin:
        words, symbol, never_first = _CAPITALS, _SYMBOL, never_first + ACCENTED
        if source.code in ("vi", "en", "de", "fr"):
            words += f"|{_SHORT_SYMBOLS}"
    else:
        # A lone letter before katakana is part of a Japanese word, as in Eメール.
        words = (
            rf"(?![A-Za-z][ァ-ヺ])[{LATIN}]++(?:(?:\.?, |\. |[&'’,])[{LATIN}]++(?!\d))*+"
            r"(?:\.(?= ?[のにをがはでと]))?"
        )
        symbol = f"{_SYMBOL}|%"
    alternatives = {
        "opaque": _OPAQUE,
        "placeholder": f"{_OTHER_PLACEHOLDER}|{PLACEHOLDER}|{_INLINE_CODE}",
        "numerals": _NUMERALS,
        "publication": _PUBLICATION,
        "kanji": _KANJI_AMOUNT if source.code == "ja" else "(?!)",
        "fraction": _FRACTION if source.code == "ja" and target.spaced else "(?!)",
        "count": _COUNTS.get(source.code, "(?!)"),
        "number": quantity_pattern(source, target),
        "code": _CODE.replace(GREEK, "µ") if source.code == "el" else _CODE,
        "words": words,
        "symbol": symbol,
        "digits": r"\d++(?:[.,]\d++)*+",
    }
    named = "|".join(f"(?P<{name}>{body})" for name, body in alternatives.items())
    return re.compile(
        rf"{'[^ ]' if source.spaced else '.'}*?(?=[^{never_first}]|[特実再{_KANJI_DIGITS}])"
        rf"(?:(?<![{LATIN}])|(?![{LATIN}]))(?:{named})"
    )


def hint_pattern(source: Language) -> re.Pattern[str]:
    """Match up to a character that every span has and plain prose lacks, in text after a space.

    Each pattern opens with one class of characters, which makes it far quicker to search for.
    """
    ordinary = r",;!?'\"“”‘’)\-、。・「」\u0900-\u0965\u0980-\u09e5\u3041-\u30ff"
    if not source.latin:
        scales = sorted(map(ord, "十百千万億兆"))
        bounds = zip([0x33FF, *scales], [*scales, 0xA000], strict=True)
        kanji = "".join(f"{chr(low + 1)}-{chr(high - 1)}" for low, high in bounds)
        return re.compile(f"[^ {ordinary}{kanji}々]")
    return re.compile(
        rf"[^{ordinary}{HAN}{ACCENTED}a-z](?:(?<= )"
        rf"(?:[{_CONSONANT}]{{1,3}}+(?![{LATIN}])|[acgtu]{{10}}|[a-z]-(?=\d))"
        r"|(?<! )(?<!\.(?![a-z]))(?<!:(?![a-z_/\\]))(?:(?<![A-Z])|(?<=[a-z-].)|(?![a-zà-ỹ])"
        rf"|(?=[a-z](?![{LATIN}])|(?:out|ref|max|dd|ss|cc|th|[gd]s|in)\b"
        r"|[a-z]{2} [A-Z][a-z]{2} )))"
    )
