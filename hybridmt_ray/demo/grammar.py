"""A seeded grammar of patent-style Vietnamese and Japanese sentence pairs.

Vietnamese puts the verb before its object and modifiers after their noun; Japanese does the
opposite. So an engine must learn real reordering, but the language is tiny, and scores on it say
nothing about real patents.
"""

import random
import string

from hybridmt_ray.demo import vocabulary
from hybridmt_ray.demo.vocabulary import Phrase

# A slot is a word list or a rule of ``_Sentence``. A digit tells apart two slots of one kind.
_STATEMENTS = [
    Phrase("{part} được {joining} {part2}", "{part}は{part2}に{joining}される"),
    Phrase(
        "{part} được {joining} {part2} thông qua {part3}",
        "{part}は{part3}を介して{part2}に{joining}される",
    ),
    Phrase("{part} {action} {part2}", "{part}は{part2}を{action}する"),
    Phrase("{part} không {action} {part2}", "{part}は{part2}を{action}しない"),
    Phrase("{part} được bố trí {place} {part2}", "{part}は{part2}の{place}に配置される"),
    Phrase("{part} nằm giữa {part2} và {part3}", "{part}は{part2}と{part3}との間に位置する"),
    Phrase("{part} được làm bằng {material}", "{part}は{material}で形成される"),
    Phrase(
        "{part} có thể được làm bằng {material} hoặc {material2}",
        "{part}は{material}又は{material2}で形成されてもよい",
    ),
    Phrase("{device} bao gồm {part} và {part2}", "{device}は{part}と{part2}とを備える"),
    Phrase(
        "{device} bao gồm {part} được {joining} {part2}",
        "{device}は{part2}に{joining}された{part}を備える",
    ),
    Phrase("{size} của {part} là {length}", "{part}の{size}は{length}である"),
    Phrase(
        "{size} của {part} lớn hơn {size} của {part2}",
        "{part}の{size}は{part2}の{size}よりも大きい",
    ),
    Phrase(
        "{controller} {operation} {signal} của {part}",
        "{controller}は{part}の{signal}を{operation}する",
    ),
    Phrase(
        "khi {part} {event}, {controller} {operation} {signal} của {part2}",
        "{part}が{event}すると、{controller}は{part2}の{signal}を{operation}する",
    ),
    Phrase(
        "{substance} được {treatment} ở {temperature} trong {duration}",
        "{substance}は{temperature}で{duration}{treatment}される",
    ),
    Phrase("{substance} chứa {share} {material}", "{substance}は{share}の{material}を含む"),
    Phrase(
        "vì {part} {action} {part2} nên có thể {benefit}",
        "{part}が{part2}を{action}するので、{benefit}できる",
    ),
]
_WHOLE_SENTENCES = [
    Phrase("{figure} là {view} của {part}", "{figure}は{part}の{view}である"),
    Phrase(
        "sáng chế đề cập đến {device_name} có {part_name} bằng {material}",
        "本発明は{material}製の{part_name}を有する{device_name}に関する",
    ),
    Phrase(
        "{device_name} theo điểm {claim}, trong đó {part} được {joining} {part2}",
        "{part}が{part2}に{joining}される、請求項{claim}に記載の{device_name}",
    ),
    Phrase("như được thể hiện trên {figure}, {statement}", "{figure}に示すように、{statement}"),
    Phrase("{opening}, {statement}", "{opening}、{statement}"),
]
_NUMERALS = [str(number) for number in range(10, 61)] + ["12a", "12b", "20a", "20b", "31a", "45c"]
_WORDS = {
    "action": vocabulary.ACTIONS,
    "benefit": vocabulary.BENEFITS,
    "controller_name": vocabulary.CONTROLLERS,
    "device_name": vocabulary.DEVICES,
    "event": vocabulary.EVENTS,
    "joining": vocabulary.JOININGS,
    "material": vocabulary.MATERIALS,
    "modifier": vocabulary.MODIFIERS,
    "numeral": [Phrase(numeral, numeral) for numeral in _NUMERALS],
    "opening": vocabulary.OPENINGS,
    "operation": vocabulary.OPERATIONS,
    "part_name": vocabulary.PARTS,
    "place": vocabulary.PLACES,
    "signal": vocabulary.SIGNALS,
    "size": vocabulary.SIZES,
    "substance": vocabulary.SUBSTANCES,
    "treatment": vocabulary.TREATMENTS,
    "view": vocabulary.VIEWS,
}


def generate(count: int, seed: int) -> list[tuple[str, str]]:
    """``count`` distinct (Vietnamese, Japanese) pairs. A larger count extends a smaller one."""
    chance = random.Random(seed)
    pairs: dict[str, str] = {}
    while len(pairs) < count:
        vi, ja = _Sentence(chance).expand(chance.choice(_STATEMENTS + _WHOLE_SENTENCES))
        pairs.setdefault(f"{vi[0].upper()}{vi[1:]}.", f"{ja}。")
    return list(pairs.items())


class _Sentence:
    """The choices made for one sentence, in which no word or numeral is drawn twice."""

    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.used: set[Phrase] = set()

    def expand(self, template: Phrase) -> Phrase:
        slots = dict.fromkeys(name for _, name, _, _ in string.Formatter().parse(template.vi))
        filled = {slot: self.fill(slot.rstrip(string.digits)) for slot in slots if slot}
        return Phrase(
            template.vi.format_map({slot: phrase.vi for slot, phrase in filled.items()}),
            template.ja.format_map({slot: phrase.ja for slot, phrase in filled.items()}),
        )

    def fill(self, kind: str) -> Phrase:
        if kind not in _WORDS:
            return getattr(self, kind)()
        while (word := self.chance.choice(_WORDS[kind])) in self.used:
            pass
        self.used.add(word)
        return word

    def statement(self) -> Phrase:
        return self.expand(self.chance.choice(_STATEMENTS))

    def part(self) -> Phrase:
        name = Phrase("{part_name}", "{part_name}")
        if self.chance.random() < 0.25:
            name = Phrase("{part_name} {modifier}", "{modifier}{part_name}")
        return self.numbered(name)

    def device(self) -> Phrase:
        return self.numbered(Phrase("{device_name}", "{device_name}"))

    def controller(self) -> Phrase:
        return self.numbered(Phrase("{controller_name}", "{controller_name}"))

    def numbered(self, name: Phrase) -> Phrase:
        if self.chance.random() < 0.6:
            name = Phrase(name.vi + " {numeral}", name.ja + "{numeral}")
        return self.expand(name)

    def claim(self) -> Phrase:
        number = str(self.chance.randint(1, 9))
        return Phrase(number, number)

    def figure(self) -> Phrase:
        number = self.chance.randint(1, 9)
        return Phrase(f"Hình {number}", f"図{number}")

    def length(self) -> Phrase:
        amount = f"{self.chance.randint(1, 40) / 2:g}"
        unit = self.chance.choice(["mm", "cm"])
        return Phrase(f"{amount.replace('.', ',')} {unit}", f"{amount}{unit}")

    def temperature(self) -> Phrase:
        text = f"{self.chance.randrange(50, 600, 50)}°C"
        return Phrase(text, text)

    def duration(self) -> Phrase:
        amount = self.chance.randint(2, 30)
        unit = self.chance.choice([Phrase("phút", "分間"), Phrase("giờ", "時間")])
        return Phrase(f"{amount} {unit.vi}", f"{amount}{unit.ja}")

    def share(self) -> Phrase:
        text = f"{self.chance.randrange(5, 65, 5)}%"
        return Phrase(text, text)
