"""Find what must not be left to an engine: numerals, formulas, addresses, symbols and the like."""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple

from hybridmt_ray.text.dates import DateFinder
from hybridmt_ray.text.languages import (
    GREEK,
    HAN,
    LATIN,
    SUPERSCRIPTS,
    UNSPACED,
    VIETNAMESE_ASCII_SYLLABLE,
    Language,
)
from hybridmt_ray.text.markup import ELEMENT, INDEX, TAG
from hybridmt_ray.text.quantities import AmountWriter, quantity_pattern


class Kind(Enum):
    NUMBER = auto()
    NUMERALS = auto()
    """Reference signs in brackets."""
    CODE = auto()
    WORDS = auto()
    """Words of another language, or a name not to be translated."""
    PLACEHOLDER = auto()
    SYMBOL = auto()
    OPAQUE = auto()
    """Never shown to an engine."""
    TERM = auto()
    """Words of the target language: a glossary term or a date."""


class Span(NamedTuple):
    """``text[start:end]`` is delivered as ``output``."""

    start: int
    end: int
    kind: Kind
    output: str
    source: str = ""
    """What the engine reads in place of a term, if not the text itself."""


URL = r"""(?:(?:https?|ftps?|file|s3|gs)://|mailto:|www\.)(?:[!#-&(-;=?-~]*[\w/#=)%](?<=[!-~]))"""
PLACEHOLDER = (
    r"%(?:\([\w. -]{1,64}\)|\d{1,2}\$)?[-+#0]?\d{0,2}(?:\.\d{1,2})?l{0,2}[sdifrxu@](?![a-z]{2})"
    r"|%(?<![\d%]%)(?:[A-Z_]{2,32}%|\d(?![\d.,])|[A-Za-z](?![A-Za-z]))|%%"
    r"|\{\{[^{}]{0,200}\}\}|\{%[^{}]{0,200}%\}|[$#%]?\{[^{}\s]{0,64}\}|\$[A-Za-z_][A-Za-z0-9_]*+"
)
ENTITY = r"&(?:[A-Za-z]{2,8}|#\d{1,7}|#x[0-9A-Fa-f]{1,6});"
_OPAQUE = (
    rf"{ELEMENT}|{URL}|{TAG}|{ENTITY}|>>\w{{2,12}}<<|<\|\w{{1,32}}\|>|\[(?:UNK|PAD|CLS|SEP|MASK)\]"
    r"|[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}+@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++"
    r"|[A-Z]:\\[!-~]*[A-Za-z0-9\\]|(?<![\w/)>])~?(?:/[A-Za-z_.][A-Za-z0-9_.-]*+){2,}+(?<!\.)"
)
_INLINE_CODE = r"``.{1,200}?``|(?::[a-z:]{2,20}:)?`(?<!\w`)[^`\s][^`]{0,120}+(?<! )`(?![a-z])_{0,2}"
_OFFICES = "JP|US|EP|WO|DE|FR|GB|CN|KR|VN|TW|CA|AU|CH|AT|RU|PCT/[A-Z]{2}"
_PUBLICATION = (
    rf"(?:{_OFFICES})(?:[ -][ABU]\d?)?[ -]?[HS]?(?=[\d,./ -]{{6}})\d++(?:[-/,.]\d++| \d{{3}}(?!\d))*+"
    rf"(?: ?[ABCUTY]\d?(?![{LATIN}\d]| [a-z]{{4}}))?"
    r"|(?:[特実][開願公表]|再表)[昭平令]? ?\d++(?:[-−‐ー~]\d++)?|SEQ\.? ID\.? N[Oo]s?[.:]{0,2} ?\d++"
)
_SIGN = r"[A-Za-z]{0,2}\d{1,5}[A-Za-z]{0,2}\d?['′″’\"]{0,3}"
_SIGN_LIST = rf"(?!0[.,]){_SIGN}(?: ?[,;、.~〜/–-] ?(?:{_SIGN}|[a-z]\b))*+"
_LETTER_SIGN = r"[A-Za-z]['′]?|[ivx]{2,4}|[IVX]{2,4}"
_NUMERALS = rf"\( ?{_SIGN_LIST} ?\)|\[ ?{_SIGN_LIST} ?\]|(?<![{LATIN}])(?:\((?:{_LETTER_SIGN})\)|\[[A-Za-z]\])"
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
    rf"(?:(?:(?<=\d)[.,](?=\d)|_){_PIECE}++|\({_PIECE}{{1,12}}\)(?=[\d{SUPERSCRIPTS}{INDEX}]){_PIECE}++)*+"
    rf"(?:['′″’]{{1,3}}+(?![{LATIN}]))?"
    rf"|[A-Z][a-z]?(?:\({_PIECE}{{1,12}}\)[\d{SUPERSCRIPTS}{INDEX}]{_PIECE}*+)++"
    rf"|(?:[ACGTU]{{6,}}+|[acgt]{{10,}}+|{_RESIDUE}(?:[- ]{_RESIDUE})++|[A-Z]{{1,4}}&[A-Z]{{1,4}}"
    rf"|(?=[A-Z]{{1,4}}[a-z](?:[A-Z]|(?<![A-Z]{{2}}s)\b))(?>{_ELEMENTS}){{2,}}+|pH"
    r"|_{0,2}[A-Za-z][A-Za-z0-9]*+(?:(?:_++|\.(?=[a-z]{2}))[A-Za-z0-9]*+)++(?<![A-Za-z]\.)(?:\(\))?"
    rf"){_WORD_END}"
)
_CAPITALS = rf"(?:[A-Z]{{12,}}+|(?<=[\w,] )[A-HJ-Z]['′]?(?![-'’.])){_WORD_END}"
_SYMBOL = (
    r"[-=]{1,2}>|<-|[<>=|]++|\+(?= ?\d)|%|\\[nrt]"
    "|[§©®°±×÷¼-¾†‡‰※\u2100-\u2bff\u3012\u3200-\u33ff\U0001f000-\U0001faff]"
    "[\u200d\u20e3\ufe0e\ufe0f\U000e0020-\U000e007f]*+"
)
# These may rightly become words, so they are checked by value instead.
_COUNTS = {
    "en": rf"\d++(?:st|nd|rd|th){_WORD_END}|\d{{1,3}}0s{_WORD_END}",
    "fr": rf"\d++(?:er|ère|ème){_WORD_END}",
    "ja": r"(?<![-.,~〜、第])(?:[1-9]つ|1(?:人|度(?=[もだにの])|番(?!目)))",
}
_ENGLISH = "the of is are was were and with for from by this that which be has have not"
_ASCII_WORDS = re.compile(rf"(?<![{LATIN}])[A-Za-z]++(?:,? [A-Za-z0-9]++(?![{LATIN}])){{2,}}")
_ENGLISH_HINT = re.compile(f" (?:{_ENGLISH.replace(' ', '|')}) ")
_HAN_RUN = re.compile(f"[{HAN}]+")
_CLUSTER_END = re.compile("[\u0300-\u036f\u200c\u200d\ufe00-\ufe0f]*")
_JOINERS = frozenset("-/:.~〜–−+*^_·×'")
_KINDS = {kind.name.lower(): kind for kind in Kind}


def overlay(spans: list[Span], winners: list[Span]) -> list[Span]:
    """Add each winner that cuts through no span, in place of the spans it covers.

    Both lists are in order. Of winners that overlap, the first that fits is taken.
    """
    result: list[Span] = []
    index = 0
    for winner in winners:
        while index < len(spans) and spans[index].start < winner.start:
            result.append(spans[index])
            index += 1
        last = index
        while last < len(spans) and spans[last].start < winner.end:
            last += 1
        covered = spans[index:last]
        if (result and result[-1].end > winner.start) or any(
            span.end > winner.end or span.kind is Kind.OPAQUE for span in covered
        ):
            continue
        result.append(winner)
        index = last
    return result + spans[index:]


class SpanFinder:
    """Finds the protected spans of normalised text in one language."""

    def __init__(self, source: Language, target: Language, alphabet: frozenset[str]) -> None:
        self._source, self._target = source, target
        self._amounts, self._dates = AmountWriter(source, target), DateFinder(source, target)
        words = _CAPITALS
        if not source.latin:
            # A lone letter before katakana is part of a Japanese word, as in Eメール.
            words = rf"(?![A-Za-z][ァ-ヺ])[{LATIN}]++(?:(?:, |[&'’,])[{LATIN}]++(?!\d))*+"
        alternatives = {
            "opaque": _OPAQUE,
            "placeholder": f"{PLACEHOLDER}|{_INLINE_CODE}",
            "numerals": _NUMERALS,
            "publication": _PUBLICATION,
            "count": _COUNTS.get(source.code, "(?!)"),
            "number": quantity_pattern(source, target),
            "code": _CODE.replace(GREEK, "µ") if source.code == "el" else _CODE,
            "words": words,
            "symbol": _SYMBOL,
            "digits": r"\d++",
        }
        # Nothing starts at a space, at most letters, or in the middle of a Latin word.
        self._pattern = re.compile(
            rf"(?=[^ ,.À-ÖØ-öø-\u024f\u1e00-\u1eff\u3001-\u3011\u3041-\u30ff\u4e00-\u9fff]|[特実再]"
            rf"{'' if source.latin else f'|[{LATIN}]'})(?:(?<![{LATIN}])|(?![{LATIN}]))(?:"
            + "|".join(f"(?P<{name}>{body})" for name, body in alternatives.items())
            + ")"
        )
        ordinary = rf" ,;!?'\"“”‘’)\-、。・「」À-ÖØ-öø-\u024f\u1e00-\u1eff{HAN}\u3041-\u30ff"
        self._hint = re.compile(
            rf"[^{ordinary}a-z](?<!\.(?![a-z]))(?<!:(?![a-z/\\]))"
            r"(?:(?<![A-Z])|(?<=[a-z-].)|(?![a-zà-ỹ])|(?=[a-z]{2} [A-Z][a-z]{2} ))"
            if source.latin
            else rf"[^{ordinary}]|[{LATIN}]"
        )
        self._alphabet = alphabet | {" "}

    def find(self, text: str) -> list[Span]:
        """List the spans that the text's own form gives away, in order and apart."""
        spans: list[Span] = []
        position = last_rewritten = 0
        while hint := self._hint.search(text, position):
            if self._source.spaced:
                position = max(position, text.rfind(" ", position, hint.start()) + 1)
            else:
                position = max(position, hint.start() - 4)
            match = self._pattern.search(text, position)
            if match is None:
                break
            start, position = match.span()
            name, output = match.lastgroup, match[0]
            if name == "count":
                continue
            if name == "number":
                first, last = match.span("amount")
                amount = self._amounts.write(text, first, last, last_rewritten)
                if amount != match["amount"]:
                    output, last_rewritten = (
                        text[start:first] + amount + text[last:position],
                        position,
                    )
                if not amount.isascii() and self._target.code != self._source.code:
                    output = re.sub(r"\d", lambda digit: str(int(digit[0])), output)
            elif name == "opaque" and output[-1] == ")" and output.count(")") > output.count("("):
                position, output = position - 1, output[:-1]
            spans.append(Span(start, position, _KINDS.get(name or "", Kind.CODE), output))
        if self._source.code == "vi" and _ENGLISH_HINT.search(text):
            spans = overlay(spans, _english_passages(text))
        if spans and (dates := self._dates.find(text)):
            written = [
                Span(start, end, Kind.NUMBER if target.isdigit() else Kind.TERM, target, source)
                for start, end, source, target in dates
            ]
            spans = overlay(spans, written)
        return spans

    def add_unknown(self, text: str, spans: list[Span]) -> list[Span]:
        """Add the symbols that some engine does not know, and the words with such letters."""
        if self._alphabet.issuperset(text):
            return spans
        result: list[Span] = []
        start = 0
        for span in (*spans, Span(len(text), len(text), Kind.OPAQUE, "")):
            position = start
            while position < span.start:
                character = text[position]
                if character in self._alphabet or character in LOOK_ALIKES:
                    position += 1
                    continue
                first, position = _word_around(text, position, start, span.start)
                kind = Kind.WORDS if text[first].isalpha() else Kind.SYMBOL
                result.append(Span(first, position, kind, text[first:position]))
                start = position
            result.append(span)
            start = span.end
        return result[:-1]

    def merge(self, text: str, spans: list[Span]) -> list[Span]:
        """Join spans that make one expression, so that no engine can reorder its parts."""
        groups: list[list[Span]] = []
        for span in spans:
            if groups and self._belong_together(text, groups[-1][-1], span):
                groups[-1].append(span)
            else:
                groups.append([span])
        return [group[0] if len(group) == 1 else _joined(text, group) for group in groups]

    def _belong_together(self, text: str, left: Span, right: Span) -> bool:
        if right.start - left.end > 1:
            return False
        gap, kinds = text[left.end : right.start], (left.kind, right.kind)
        if Kind.TERM in kinds:
            return False
        if gap == " ":
            if Kind.PLACEHOLDER in kinds or Kind.OPAQUE in kinds:
                return False
            return (
                not self._source.latin
                or Kind.SYMBOL in kinds
                or left.kind is right.kind is Kind.WORDS
            )
        # An unknown Japanese word stays apart from its numeral, which engines place well.
        if _HAN_RUN.match(text, left.end - 1) and right.kind in (Kind.NUMBER, Kind.NUMERALS):
            return False
        return not gap or gap in _JOINERS


# Punctuation that an engine does not know is shown to it as its plain equivalent.
LOOK_ALIKES = {
    mark: plain
    for plain, marks in {
        '"': "“”„«»「」『』〝〟",
        "'": "‘’‚‹›",
        "-": "–—―‒",
        "~": "〜",
        "(": "〔〈《",
        ")": "〕〉》",
        ",": "、・",
        ".": "。",
        "...": "…",
    }.items()
    for mark in marks
}


def _joined(text: str, group: list[Span]) -> Span:
    output = group[0].output + "".join(
        text[left.end : right.start] + right.output
        for left, right in zip(group, group[1:], strict=False)
    )
    kinds = {span.kind for span in group}
    kind = kinds.pop() if len(kinds) == 1 else Kind.OPAQUE if Kind.OPAQUE in kinds else Kind.CODE
    if kind is Kind.CODE and Kind.PLACEHOLDER in kinds:
        kind = Kind.PLACEHOLDER
    return Span(group[0].start, group[-1].end, kind, output)


def _word_around(text: str, position: int, low: int, high: int) -> tuple[int, int]:
    """The word or symbol at a position. A run of kanji is taken to be words of two characters."""
    start, end = position, position + 1
    if _HAN_RUN.match(text, position, end):
        while start > low and _HAN_RUN.match(text, start - 1, start):
            start -= 1
        start = position - (position - start) % 2
        run = _HAN_RUN.match(text, start, min(high, start + 2))
        end = run.end() if run else end
    elif _spells_word(text[position]):
        while start > low and _spells_word(text[start - 1]):
            start -= 1
        while end < high and _spells_word(text[end]):
            end += 1
    marks = _CLUSTER_END.match(text, end, high)
    return start, marks.end() if marks else end


def _spells_word(character: str) -> bool:
    if "ァ" <= character <= "ヺ" or character in "ー\u200c\u200d":
        return True
    return unicodedata.category(character)[0] in "LM" and not re.match(f"[{UNSPACED}]", character)


def _english_passages(text: str) -> list[Span]:
    """English phrases in Vietnamese text. Names such as Bank of America are left to the engine."""
    passages = []
    function_words = _ENGLISH.split()
    for match in _ASCII_WORDS.finditer(text):
        foreign = [
            word
            for word in re.finditer("[A-Za-z]+", match[0])
            if word[0].lower() in function_words or not VIETNAMESE_ASCII_SYLLABLE.fullmatch(word[0])
        ]
        grammatical = [word[0] in function_words for word in foreign if word[0].islower()]
        if len(foreign) >= 3 and any(grammatical) and not all(grammatical):
            start, end = match.start() + foreign[0].start(), match.start() + foreign[-1].end()
            passages.append(Span(start, end, Kind.WORDS, text[start:end]))
    return passages
