"""Numbers with their scales and units, and how to write them in another language.

A reference numeral must never change, and ``12,14`` or ``2.1`` may be one. So a number with a
separator is rewritten only on evidence that it is a quantity.
"""

import re
from decimal import Decimal

from hybridmt_ray.text.languages import GREEK, LATIN, SUPERSCRIPTS, Language, Notation
from hybridmt_ray.text.number_words import compound_value, kanji_value

SIMPLE_UNIT = (
    "(?:[kMGTmµμnp]?(?:Pa|Hz|Wh|Ah|eV|mol|bar|cal|Nm|[WVAJNFΩ])|[kcdmµμn]?m|[kmµμn]?g|[dcmµμ]?[lL]"
    "|[mµμn]?s|[kKMGT]i?B|[kMG]?bps|[mµμn]M|mmHg|hPa|kgf|pp[mb]|rpm|dpi|dBm?|psi|[Tt]orr|atm|mph"
    "|[IU][UI](?<!II|UU)|mT|lx|lm|cd|cP|cSt|k?Gy|m?Sv|[kM]?Bq|k?VA|hp|fps|phr|mEq"
    "|(?<=[\\d ])M(?!\\. ?[A-Z]|-)"
    "|k?Da|min|sec|cc|px|ha|h|K|Å|[°º] ?[CF]|[℃℉°\u3380-\u33df]|(?:wt|vol|mol|at)%"
    "|[%‰](?! (?:by (?:weight|volume|mass)|en (?:poids|volume|masse))))"
    f"(?:[{SUPERSCRIPTS}]+|(?<=m)[23](?![.,]?\\d))?"
)
UNIT = rf"{SIMPLE_UNIT}(?:[/·]{SIMPLE_UNIT}){{0,4}}(?:(?<=[%‰℃℉])|(?![{LATIN}'’]))"

# Words that multiply the number before them, except where they begin another word.
SCALES = {
    "ja": "[百千]?[万億兆](?![能一全年有候])|千(?![鳥葉代切])",
    "vi": "(?:nghìn|ngàn|vạn|triệu|tỷ|tỉ)(?: t[ỷỉ])?\\b"
    "(?! (?:lệ|trọng|số|giá|phú|mỉ|suất|khối|chứng|tập|hồi|năng)\\b)",
    "en": "(?:thousand|million|billion|trillion)\\b",
    "de": "(?:Million(?:en)?|Milliarden?|Billion(?:en)?)\\b|Mio\\.|Mrd\\.",
    "fr": "(?:millions?|milliards?)\\b",
}
_POWERS = {
    word: Decimal(10**power)
    for power, words in (
        (2, "百"),
        (3, "千 nghìn ngàn thousand"),
        (4, "万 vạn"),
        (6, "triệu million millions Million Millionen Mio."),
        (8, "億"),
        (9, "tỷ tỉ billion milliard milliards Milliarde Milliarden Mrd."),
        (12, "兆 trillion Billion Billionen"),
    )
    for word in words.split()
}
# Singular and plural of a million and of a thousand million.
_LARGE = {
    "vi": (("triệu", "triệu"), ("tỷ", "tỷ")),
    "en": (("million", "million"), ("billion", "billion")),
    "de": (("Million", "Millionen"), ("Milliarde", "Milliarden")),
    "fr": (("million", "millions"), ("milliard", "milliards")),
}
_AMOUNT_PART = re.compile(r"\d+(?:[., ]\d+)*|[百千万億兆]|[^\W\d]+\.?")

_RANGE = r" ?(?:[-–~〜±×x]|đến|tới|to|bis|à|から) ?"
_LINK = rf"(?:{_RANGE}| ?(?:và|hoặc|and|or|und|oder|et|ou|または|及び|および) ?|, |、)"
_MEASURES = """lần giờ phút giây ngày tuần tháng năm tuổi độ mét lít tấn gam dặm đồng đô euro yên
    tiếng thìa muỗng viên chiếc đương
    người điểm phần ki-lô kilômét hecta inch vòng times hours? minutes? seconds? days? weeks?
    months? years? degrees? (?:kilo|centi|milli|micro)?(?:met|lit|gram)[ers]* tons? tonnes? miles?
    inch(?:es)? feet percent parts? dollars? euros? yen people moles? equivalents? wt vol Stunden?
    Minuten? Sekunden? Tagen? Jahren? Grad Prozent Gew Gewichts\\w+ \\w*[Mm]etern? Litern? Mol mal
    fach\\w* Teilen? fois heures? secondes? jours? ans degrés? \\w*mètres? parties? USD EUR GBP VND
    VNĐ JPY"""
_MEASURE_AFTER = re.compile(
    rf"(?:{_LINK}\d[\d.,]*+){{0,6}}[ -]?(?:{UNIT}|[%$€£¥₫\"″]|× ?10|e[-+]?\d"
    rf"|(?:{'|'.join(_MEASURES.split())})\b(?! (?:lượt|thời|trục|tâm|bộ|nhiên)\b)"
    rf"|{'|'.join(SCALES.values())}"
    "|[倍個人名円回件本枚台点歳度秒分年日]|時間|以[上下内]|未満|程度"
    "|[重質]量|原子|体積|容量|気圧|[ミキ][リロ]|メートル|センチ|ミクロン|グラム|リットル|モル|トン|ドル"
    "|ユーロ|パーセント|インチ|マイル)",
    re.IGNORECASE,
)
_MEASURE_BEFORE = re.compile(
    r"(?:[=<>≤≥≦≧≈±$€£¥約はがを量率度値比額数計さ均径幅]|比重|最[大小高低]|\d:|pH"
    r"|\b(?:là|bằng|khoảng|hơn|gần|dưới|dày|dài|rộng|cao|nặng|đạt|mức"
    r"|tăng|giảm|lên|xuống|còn|trên|thêm|số|lệ|trị|độ|suất|trọng|lượng|trung bình|đa|thiểu"
    r"|được|mất|cần|dùng|chứa"
    r"|is|about|approximately|than|least|most|etwa|als|mindestens|höchstens|beträgt|ca\.|environ"
    r"|moins|est|between|zwischen|entre|từ|from|von|USD|EUR|VND)) ?[-−]?$",
    re.IGNORECASE,
)
_LABEL_BEFORE = re.compile(
    rf"(?:[図表第式項#§]|バージョン|[{LATIN}]-|\b(?:fig|figs|figures?|figur|abb|tables?|tabelle|tableau"
    r"|(?<!màn )hình|bảng|mục|điều|bước|bản|(?<!hệ |tỷ |tỉ )(?<!chỉ |tần |dân )(?<!hằng )số"
    r"|no|nos|nr|n°|sections?|abschnitt|version|claims?|ansprüchen?"
    r"|revendications?|patent|brevet)\.? ?)$",
    re.IGNORECASE,
)
_NAME_BEFORE = re.compile(r"(?<![A-Za-z])(?!pH)[A-Za-z]*[A-Z][A-Za-z]{2,} ?$")
_LOCANT_AFTER = re.compile(r"-[^\W\d]")
_COUNTED = re.compile("[円人名件台]|ドル|ユーロ|トン")
_UNIT_AFTER = re.compile(rf" ?{UNIT}")
_PLURAL_BEFORE = re.compile(
    r"\b(?:[Cc]ác|[Nn]hững|[Hh]ai|[Cc]ặp) "
    r"(?:(?!(?:là|khoảng|bằng|trong|sau|từ|có|được|thêm) )[^\W\d]+ )+$"
)
_LINK_ONLY = re.compile(_LINK)
_SCALED_END_OF_RANGE = {
    code: re.compile(rf"{_RANGE}(\d[\d.,]*+) ?({scale})") for code, scale in SCALES.items()
}


def quantity_pattern(source: Language, target: Language) -> str:
    """Match the groups ``sign``, ``amount`` and ``unit``."""
    number = r"\d++(?:[.,]\d++)*+"
    if source.notation and source.notation.group == " ":
        number = rf"(?:\d{{1,3}}(?: \d{{3}}(?!\d))++(?:,\d++)?|{number})"
    amount = number
    if _rescales(source, target):
        scale = SCALES[source.code]
        amount = (
            rf"{number}(?: ?(?:{scale}))?"
            if source.spaced
            else rf"(?:(?:{number}(?:{scale}))++(?:(?:\d,\d{{3}}|\d{{1,4}})(?![.,]?\d))?|{number})"
        )
    return (
        rf"(?P<sign>(?<![^ (=~はが])[-−])?(?P<amount>(?>{amount}))"
        rf"(?:(?P<unit> ?{UNIT})(?!\d)|x(?=\d)|(?=USD|EUR|GBP|JPY|VND)|e[-+]\d++"
        rf"|(?![A-Za-z{GREEK}{SUPERSCRIPTS}'′″’]))"
    )


def _rescales(source: Language, target: Language) -> bool:
    """Whether one language counts in myriads and the other in thousands."""
    codes = {source.code, target.code}
    return "ja" in codes and len(codes) == 2 and codes <= SCALES.keys()


def _split_number(number: str, notation: Notation) -> tuple[list[str], str] | None:
    """The groups of the whole part and the fraction, if the number follows the notation."""
    whole, _, fraction = number.partition(notation.decimal)
    groups = whole.split(notation.group)
    if not all(map(str.isdigit, [*groups, fraction or "0"])):
        return None
    if len(groups) > 1 and (
        len(groups[0]) > 3 or whole[0] == "0" or any(len(group) != 3 for group in groups[1:])
    ):
        return None
    return groups, fraction


def _reads_as_list(text: str, start: int, groups: list[str], fraction: str) -> bool:
    """Whether it is likelier two numerals than a quantity, as after "the pressure sensors"."""
    whole = groups[0]
    if len(groups) > 1 or whole == "0" or len(whole) != len(fraction) or len(whole) > 4:
        return False
    step = int(fraction) - int(whole)
    return (len(whole) > 1 and 0 < step <= 2) or (
        0 < step <= 10 and bool(_PLURAL_BEFORE.search(text[max(0, start - 40) : start]))
    )


def _is_no_list(groups: list[str], fraction: str, notation: Notation) -> bool:
    """Whether its digits alone show that a number is neither two numerals nor a section."""
    if len(groups) > 1:
        return bool(fraction) or groups[-1] == "000"
    if fraction[:1] == "0" or notation.decimal == ".":
        return fraction[:1] == "0" or (len(groups[0]), len(fraction)) == (1, 3)
    # Numerals of one list are alike in size: 16,18 or 8,12, but hardly 12,5 or 1,35.
    whole = groups[0]
    is_far = abs(int(fraction[:9] or 0) - int(whole[:9])) > 6
    return len(whole) != len(fraction) and is_far and not fraction.endswith("0")


def _reads_two_ways(number: str, language: Language) -> bool:
    """Vietnamese news also writes thousands the English way, so 6,500 may be 6.5 or 6500."""
    return language.code == "vi" and bool(re.fullmatch(r"[1-9]\d{0,2},\d{3}", number))


def amount_value(amount: str, language: Language) -> Decimal | None:
    """The value of ``1,5 triệu`` or ``3万5千``, or None where it cannot be told."""
    parts = []
    for part in _AMOUNT_PART.findall(amount):
        if not part[0].isdigit():
            parts.append(_POWERS[part])
            continue
        split = _split_number(part, language.notation or Notation(".", ","))
        if split is None or len(part) > 20 or _reads_two_ways(part, language):
            return None
        parts.append(Decimal("".join(split[0]) + "." + split[1]))
    return compound_value(parts) if parts[0] else Decimal(0)


def _write(value: Decimal, notation: Notation) -> str:
    written = f"{value.normalize():,f}"
    return written.translate({ord(","): notation.group, ord("."): notation.decimal})


def _write_scaled(value: Decimal, language: Language) -> str:
    assert language.notation is not None
    if language.code == "ja":
        if value < 10**4 or value % 1:
            return _write(value, language.notation)
        written, rest = "", int(value)
        for size, name in ((10**12, "兆"), (10**8, "億"), (10**4, "万"), (1, "")):
            count, rest = divmod(rest, size)
            written += f"{count}{name}" if count else ""
        return written
    for size, names in zip((10**9, 10**6), reversed(_LARGE[language.code]), strict=True):
        # Two decimals at most: 1,234 triệu could be read two ways.
        if value >= size and value % (size // 100) == 0:
            return f"{_write(value / size, language.notation)} {names[value >= 2 * size]}"
    return _write(value, language.notation)


class AmountWriter:
    """Rewrites the amounts of one language in the notation of another."""

    def __init__(self, source: Language, target: Language) -> None:
        self._source, self._target = source, target
        self._rescales = _rescales(source, target)

    def write(self, text: str, start: int, end: int, last_rewritten: int) -> str:
        """Rewrite ``text[start:end]``. ``last_rewritten`` is where the last such amount ended."""
        amount = text[start:end]
        if self._rescales:
            value = self._scaled_value(text, start, end)
            if value is not None:
                return _write_scaled(value, self._target)
            if not re.fullmatch(r"[\d., ]+", amount):
                return self._keep_digits(amount)
        source, target = self._source.notation, self._target.notation
        if amount.isdigit() or source is None or target is None or source == target:
            return amount
        split = _split_number(amount, source)
        if split is None or _reads_two_ways(amount, self._source):
            return amount
        groups, fraction = split
        before = text[max(0, start - 16) : start]
        is_list = source.decimal == "," and _reads_as_list(text, start, groups, fraction)
        if (is_list or _LABEL_BEFORE.search(before)) and not _UNIT_AFTER.match(text, end):
            return amount
        is_version = fraction and source.decimal == "." and _NAME_BEFORE.search(before)
        if not (
            groups == ["0"]
            or (_is_no_list(groups, fraction, source) and not is_version)
            or (last_rewritten > 0 and _LINK_ONLY.fullmatch(text, last_rewritten, start))
            or self._is_measured(text, before, end, groups)
        ):
            return amount
        return target.group.join(groups) + (target.decimal + fraction if fraction else "")

    def write_kanji(self, amount: str) -> str | None:
        """Write ``三万五千`` in digits, for a target that does not count in myriads."""
        return _write_scaled(kanji_value(amount), self._target) if self._rescales else None

    def _is_measured(self, text: str, before: str, end: int, groups: list[str]) -> bool:
        assert self._source.notation is not None
        if len(groups) > 1:
            if self._source.notation.group == ".":
                return True
            if len(groups[0]) == 3 and self._source.notation.group == ",":
                # 101,102 is as likely a list, and in Japanese even before a unit.
                return bool((_MEASURE_AFTER if self._source.spaced else _COUNTED).match(text, end))
            if len(groups[0]) == 1 and self._source.spaced:
                return True
        if _MEASURE_AFTER.match(text, end):
            return True
        # The 1,3 of 1,3-butadiene are two places on a molecule.
        return bool(_MEASURE_BEFORE.search(before)) and not _LOCANT_AFTER.match(text, end)

    def _scaled_value(self, text: str, start: int, end: int) -> Decimal | None:
        """The value of an amount with a scale: its own, or that of the 5 in ``3-5 triệu``."""
        amount = text[start:end]
        if not amount.isdigit() and not re.fullmatch(r"[\d., ]+", amount):
            return amount_value(amount, self._source)
        upper = _SCALED_END_OF_RANGE[self._source.code].match(text, end)
        if upper is None:
            return None
        low, high = amount_value(amount, self._source), amount_value(upper[1], self._source)
        if low is None or high is None or low >= high:
            return None
        return amount_value(amount + upper[2], self._source)

    def _keep_digits(self, amount: str) -> str:
        """Translate only the scale of an amount whose digits could be read two ways."""
        number, _, scale = amount.partition(" ")
        if self._target.code != "ja" or scale not in _POWERS:
            return amount
        names = {10**3: "千", 10**4: "万", 10**6: "百万", 10**9: "十億", 10**12: "兆"}
        return number + names[int(_POWERS[scale])]
