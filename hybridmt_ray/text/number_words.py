"""The values that a text states in words, which a translation may rightly write in digits."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import NamedTuple

MONTHS = {
    "en": "January February March April May June July August September October November December",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
}

VIETNAMESE_MONTHS = "một,hai,ba,tư,năm,sáu,bảy,tám,chín,mười,mười một,mười hai".split(",")  # noqa: SIM905

# Each word is followed by its value. These combine: "twenty-one", "hai mươi lăm", "三万五千".
_CARDINALS = {
    "en": """zero 0 one 1 two 2 three 3 four 4 five 5 six 6 seven 7 eight 8 nine 9 ten 10 eleven 11
        twelve 12 thirteen 13 fourteen 14 fifteen 15 sixteen 16 seventeen 17 eighteen 18 nineteen 19
        twenty 20 thirty 30 forty 40 fifty 50 sixty 60 seventy 70 eighty 80 ninety 90 hundred 100
        thousand 1e3 million 1e6 billion 1e9 trillion 1e12 first 1 second 2 third 3 fourth 4 fifth 5
        sixth 6 seventh 7 eighth 8 ninth 9 tenth 10 eleventh 11 twelfth 12 twentieth 20""",
    "de": """null 0 ein 1 zwei 2 drei 3 vier 4 fünf 5 sechs 6 sieben 7 acht 8 neun 9 zehn 10 elf 11
        zwölf 12 sechzehn 16 siebzehn 17 zwanzig 20 dreißig 30 vierzig 40 fünfzig 50 sechzig 60
        siebzig 70 achtzig 80 neunzig 90 hundert 100 tausend 1e3 million 1e6 milliarde 1e9
        billion 1e12 erst 1 dritt 3 siebt 7""",
    "fr": """zéro 0 un 1 une 1 deux 2 trois 3 quatre 4 cinq 5 six 6 sept 7 huit 8 neuf 9 dix 10
        onze 11 douze 12 treize 13 quatorze 14 quinze 15 seize 16 vingt 20 trente 30 quarante 40
        cinquante 50 soixante 60 quatre-vingt 80 cent 100 mille 1e3 million 1e6 milliard 1e9
        premier 1 première 1 second 2 seconde 2 quatrième 4 cinquième 5 neuvième 9""",
    "vi": """một 1 mốt 1 nhất 1 hai 2 nhì 2 ba 3 bốn 4 tư 4 năm 5 lăm 5 sáu 6 bảy 7 bẩy 7 tám 8
        chín 9 mười 10 mươi 10 chục 10 trăm 100 nghìn 1e3 ngàn 1e3 vạn 1e4 triệu 1e6 tỷ 1e9 tỉ 1e9
        linh 0 lẻ 0""",
    "ja": """〇 0 零 0 一 1 壱 1 二 2 弐 2 三 3 四 4 五 5 六 6 七 7 八 8 九 9 十 10 廿 20 百 100
        千 1e3 万 1e4 億 1e8 兆 1e12""",
}
# These stand alone, and some for several numbers: half is 1/2, 0.5, 50% or 30 minutes.
_OTHERS = {
    "en": """a 1 an 1 each 1 every 1 per 1 single 1 once 1 another 1 twice 2 double 2 both 2 pair 2
        couple 2 triple 3 half 1,2,0.5,30,50 quarter 1,4,15,25 dozen 1,12 decade 10 century 1,100
        fortnight 2 noon 12 midnight 0,12 monday 2 tuesday 3 wednesday 4 thursday 5 friday 6
        saturday 7 none 0 jan 1 feb 2 mar 3 apr 4 jun 6 jul 7 aug 8 sep 9 sept 9 oct 10 nov 11
        dec 12 ii 2 iii 3 iv 4 v 5 vi 6 vii 7 viii 8 ix 9""",
    "de": "beide 2 doppel 2 halb 1,2,0.5,30,50 viertel 1,4,15,25 dutzend 12 jahrzehnt 10 pro 1",
    "fr": "double 2 demi 1,2,0.5,30,50 moitié 1,2,50 tiers 1,3 quart 1,4,15,25 décennie 10 par 1",
    "vi": """không 0 mỗi 1 từng 1 đầu 1 đơn 1 giêng 1 chạp 12 đôi 2 cặp 2 kép 2 nửa 1,2,0.5,30,50
        rưỡi 0.5,30 thập 10 tá 12 quý 4 ii 2 iii 3 iv 4 v 5 vi 6 vii 7 viii 8 ix 9""",
    "ja": """ゼロ 0 元年 1 初 1 正月 1 ひと 1 単 1 ふた 2 両 2 双 2 倍 2 再 2 ダブル 2
        半 1,2,0.5,30,50 ダース 12 正午 12 月曜 2 火曜 3 水曜 4 木曜 5 金曜 6 土曜 7""",
}
_ENDINGS = {"en": "(?:s|th)?", "fr": "(?:s|ièmes?)?"}


class _Lexicon(NamedTuple):
    pattern: re.Pattern[str]
    cardinals: dict[str, Decimal]
    others: dict[str, list[Decimal]]


def _entries(table: str) -> Iterable[tuple[str, str]]:
    fields = table.split()
    return zip(fields[::2], fields[1::2], strict=True)


@cache
def _lexicon(code: str) -> _Lexicon:
    cardinals = {word: Decimal(value) for word, value in _entries(_CARDINALS[code])}
    others = {
        word: [Decimal(value) for value in values.split(",")]
        for word, values in _entries(_OTHERS[code])
    }
    for number, month in enumerate(MONTHS.get(code, "").lower().split(), 1):
        others[month] = [Decimal(number)]
    # Grouped by first letter, the words are tried a few at a time instead of all in turn.
    endings: dict[str, list[str]] = {}
    for word in sorted(cardinals | others, key=len, reverse=True):
        endings.setdefault(word[0], []).append(word[1:])
    words = "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in endings.items())
    whole_words = code not in ("de", "ja")
    pattern = rf"\b({words}){_ENDINGS.get(code, '')}\b" if whole_words else f"({words})"
    return _Lexicon(re.compile(pattern), cardinals, others)


def compound_value(parts: Iterable[Decimal]) -> Decimal:
    """Combine digits and scales as speech does: 3, 10⁴, 5, 1000 make 35,000."""
    terms: list[Decimal] = []
    for part in parts:
        smaller = Decimal(0)
        if part in (100, 10**3, 10**4, 10**6, 10**8, 10**9, 10**12):
            while terms and terms[-1] < part:
                smaller += terms.pop()
        elif part == 10 and terms and 0 < terms[-1] < 10:
            smaller = terms.pop()
        terms.append((smaller or 1) * part)
    return sum(terms, Decimal(0))


def _readings(run: list[Decimal]) -> set[Decimal]:
    """Every stretch of a run counts, since "năm" is both five and year."""
    if len(run) == 1:
        return set(run)
    run = run[:12]
    stretches = [run[i:j] for i in range(len(run)) for j in range(i + 1, len(run) + 1)]
    values = {compound_value(stretch) for stretch in stretches}
    values.add(sum(run, Decimal(0)))
    if all(part < 10 for part in run):
        values.add(Decimal("".join(map(str, run))))
    return values


def kanji_value(numerals: str) -> Decimal:
    return compound_value(map(_lexicon("ja").cardinals.__getitem__, numerals))


def has_number_words(code: str) -> bool:
    return code in _CARDINALS


def word_values(text: str, code: str) -> Counter[Decimal]:
    """Count each value that the number words and month names of a text could mean."""
    values: Counter[Decimal] = Counter()
    if code not in _CARDINALS:
        return values
    lexicon, text = _lexicon(code), text.lower()
    runs: list[list[Decimal]] = []
    end = -1
    for match in lexicon.pattern.finditer(text):
        values.update(lexicon.others.get(match[1], ()))
        if match[1] in lexicon.cardinals:
            if end < 0 or text[end : match.start()] not in ("", " ", "-", " and ", "und", " et "):
                runs.append([])
            runs[-1].append(lexicon.cardinals[match[1]])
            end = match.end()
    for run in runs:
        values.update(_readings(run))
    return values
