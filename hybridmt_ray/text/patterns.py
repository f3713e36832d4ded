"""The written forms of protected spans.

Every repetition is bounded or possessive, so matching takes time in proportion to the text.
"""

import re

from hybridmt_ray.text.languages import GREEK, HAN, LATIN, SUPERSCRIPTS, Language
from hybridmt_ray.text.markup import ELEMENT, INDEX, TAG
from hybridmt_ray.text.quantities import SIMPLE_UNIT, quantity_pattern

URL = (
    r"(?:(?:https?|ftps?|file|s3|gs)://|mailto:|www\.)"
    rf"[!#-&(-;=?-_a-~{LATIN}]*[{LATIN}0-9_/#=)%]"
)
PLACEHOLDER = (
    r"%(?:\([\w. -]{1,64}\)|\d{1,2}\$)?[-+#0]?\d{0,2}(?:\.\d{1,2})?l{0,2}[sdifrxu@](?![a-z]{2})"
    r"|%(?<![\d%]%)(?:[A-Z_]{2,32}%|\d(?![\d.,])|[A-Za-z](?![A-Za-z]))|%%"
    r"|\{\{[^{}]{0,200}\}\}|\{%[^{}]{0,200}%\}"
    r"|[$#%]?\{[\w.\[\]]{0,64}+(?:[!:,][^{}]{0,32})?\}|\$[A-Za-z_][A-Za-z0-9_]*+"
)
ENTITY = r"&(?:[A-Za-z]{2,8}|#\d{1,7}|#x[0-9A-Fa-f]{1,6});"
_OPAQUE = (
    rf"{ELEMENT}|{URL}|{TAG}|{ENTITY}|>>\w{{2,12}}<<|<\|\w{{1,32}}\|>|\[(?:UNK|PAD|CLS|SEP|MASK)\]"
    r"|[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}+@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++"
    r"|[A-Z]:\\[!-~]*[A-Za-z0-9\\]|(?<![\w/)>])~?(?:/[A-Za-z_.](?:\.?[A-Za-z0-9_-])*+){2,}+"
)
_INLINE_CODE = r"``.{1,200}?``|(?::[a-z:]{2,20}:)?`(?<!\w`)[^`\s][^`]{0,120}+(?<! )`(?![a-z])_{0,2}"
_OFFICES = "JP|US|EP|WO|DE|FR|GB|CN|KR|VN|TW|CA|AU|CH|AT|RU|PCT/[A-Z]{2}"
_PUBLICATION = (
    rf"(?:{_OFFICES})(?:[ -][ABU]\d?)?[ -]?[HS]?"
    rf"(?=[\d,./ -]{{6}})\d++(?:[-/,.]\d++| \d{{3}}(?!\d))*+"
    rf"(?: ?[ABCUTY]\d?(?![{LATIN}\d]| [a-z]{{4}}))?"
    r"|(?:[特実][開願公表]|再表)[昭平令]? ?\d++(?:[-−‐ー~]\d++)?"
    r"|SEQ\.? ID\.? N[Oo]s?[.:]{0,2} ?\d++"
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
    rf"(?:[A-Z]{{1,8}}-)?(?=[A-Za-z]{{0,40}}+[0-9{GREEK}{SUPERSCRIPTS}{INDEX}]){_PIECE}++"
    rf"(?:(?:(?<=\d)[.,](?=\d)|_){_PIECE}++"
    rf"|\({_PIECE}{{1,12}}\)(?=[\d{SUPERSCRIPTS}{INDEX}]){_PIECE}++)*+"
    rf"(?:['′″’]{{1,3}}+(?![{LATIN}]))?"
    rf"|[A-Z][a-z]?(?:\({_PIECE}{{1,12}}\)[\d{SUPERSCRIPTS}{INDEX}]{_PIECE}*+)++"
    rf"|(?:[ACGTU]{{6,}}+|[acgtu]{{10,}}+|{_RESIDUE}(?:[- ]{_RESIDUE})++|[A-Z]{{1,4}}&[A-Z]{{1,4}}"
    rf"|(?=[A-Z]{{1,4}}[a-z](?:[A-Z]|(?<![A-Z]{{2}}s)\b))(?>{_ELEMENTS}){{2,}}+|pH"
    r"|_{0,2}[A-Za-z][A-Za-z0-9]*+(?:(?:_++|\.(?=[a-z]{2}))[A-Za-z0-9]*+)++(?<![A-Za-z]\.)(?:\(\))?"
    rf"|{SIMPLE_UNIT}(?:/{SIMPLE_UNIT})++"
    # The variables of an equation.
    r"|[A-Za-z]{1,2}(?= [=<>≤≥≦≧≈] |=\d)|(?<=[=+×] )[A-Za-z]{1,2}(?= [-+×] |[),.;]|$)"
    rf"){_WORD_END}"
)
_CAPITALS = (
    r"(?:[A-Z]{2,}+s?|(?!Ma?c[A-Z]|[DL][aei][A-Z])[A-Za-z][a-z]*+[A-Z][A-Za-z]*+"
    rf"|(?:(?<=[\w,] )|(?<=[/|-])|^(?=.(?:$|[/|])))"
    rf"[A-HJ-Z]['′]?(?!-| ?['’]| ?\..)){_WORD_END}"
)
_SYMBOL = (
    r"[-=]{1,2}>|<-|(?!(?<=[^\W\d]|[`'’])=[`'’]?[^\W\d])[<>=|]++|\+(?= ?\d)|(?<= )\+(?= )|\\[nrt]"
    "|[§©®°±×÷¼-¾†‡‰※\u2100-\u2bff\u3012\u3200-\u33ff\U0001f000-\U0001faff]"
    "[\u200d\u20e3\ufe0e\ufe0f\U000e0020-\U000e007f]*+"
)
# These may rightly become words, so they are checked by value instead.
_COUNTS = {
    "en": rf"\d++(?:st|nd|rd|th){_WORD_END}|\d{{1,3}}0s{_WORD_END}",
    "fr": rf"\d++(?:er|ère|ème){_WORD_END}",
    "ja": rf"(?<![-.,~〜{HAN}ァ-ヺー])(?<!\d、)"
    "(?:[1-9](?:つ|人|週間|[ヶヵかカ]月|[年日]間)|1(?:度(?=[もだにの])|番(?!目)))",
}
_KANJI_AMOUNT = (
    "(?<![数何幾〇一二三四五六七八九十百千万億.,0-9])(?!八百万の|千万[でなだ])"
    "(?:[一二三四五六七八九十百千]{1,7}+[万億兆](?![能全]))++[一二三四五六七八九十百千]{0,7}+"
)
_FRACTION = r"(?P<below>\d{1,6}+)分の(?P<above>\d{1,6}+)(?![.,]\d|[A-Za-z℃%])"
_ACCENTED = "À-ÖØ-öø-\u024f\u1e00-\u1eff"


def span_pattern(source: Language, target: Language) -> re.Pattern[str]:
    """Match one span. The name of the last group says of which kind."""
    # Nothing starts at a space, at most letters, or in the middle of a Latin word.
    never_first = " ,.\u3001-\u3011\u3041-\u30ff\u4e00-\u9fff"
    if source.latin:
        words, symbol, never_first = _CAPITALS, _SYMBOL, never_first + _ACCENTED
    else:
        # A lone letter before katakana is part of a Japanese word, as in Eメール.
        words = rf"(?![A-Za-z][ァ-ヺ])[{LATIN}]++(?:(?:, |[&'’,])[{LATIN}]++(?!\d))*+"
        symbol = f"{_SYMBOL}|%"
    alternatives = {
        "opaque": _OPAQUE,
        "placeholder": f"{PLACEHOLDER}|{_INLINE_CODE}",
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
        rf"(?=[^{never_first}]|[特実再一二三四五六七八九十百千])(?:(?<![{LATIN}])|(?![{LATIN}]))(?:{named})"
    )


def hint_pattern(source: Language) -> re.Pattern[str]:
    """Match a character that every span has and plain prose lacks. It is far quicker to find."""
    ordinary = rf" ,;!?'\"“”‘’)\-、。・「」{HAN}\u0900-\u0965\u0980-\u09e5\u3041-\u30ff"
    if not source.latin:
        return re.compile(f"[^{ordinary}]|[万億兆]")
    return re.compile(
        rf"[^{ordinary}{_ACCENTED}a-z](?<!\.(?![a-z]))(?<!:(?![a-z/\\]))"
        r"(?:(?<![A-Z])|(?<=[a-z-].)|(?![a-zà-ỹ])|(?=[a-z]{2} [A-Z][a-z]{2} ))"
        "|[acgtu]{10}"
    )
