"""Equations and formulas, whose brackets, operators and variables belong with their numbers."""

import re
from collections.abc import Iterator

from hybridmt_ray.text.languages import GREEK, LATIN, SUPERSCRIPTS
from hybridmt_ray.text.markup import INDEX

_OPERATOR = "[=<>≤≥≦≧≈≠^+×÷*·]"
_TECHNICAL = f"0-9{GREEK}{SUPERSCRIPTS}{INDEX}"
_SHORT_WORDS = (
    "is|of|to|be|at|in|on|or|by|an|as|if|it|so|de|et|ou|la|le|du|en|un|zu|um|im|ob|do|khi"
)
_OPERAND = (
    rf"(?:[A-Za-z]{{0,40}}+[{_TECHNICAL}](?:[A-Za-z{_TECHNICAL}]|(?<=\d)[.,](?=\d))*+"
    r"|(?:[A-Z][a-z]?)++[xyzn]?|sin|cos|tan|log|ln|exp|sqrt|[a-z]"
    # Two small letters are a word, unless an operator stands beside them.
    rf"|(?!{_SHORT_WORDS})(?:[a-z]{{2}}(?={_OPERATOR}| {_OPERATOR} )"
    rf"|(?:(?<={_OPERATOR})|(?<= {_OPERATOR} ))[a-z]{{2}})"
    rf")(?![{LATIN}])"
)
_EXPRESSION = re.compile(
    rf"(?<![{LATIN}\d])(?:{_OPERAND}|[()\[\]/'′-]| {_OPERATOR}{{1,3}}+ "
    rf"| ?{_OPERATOR}{{1,3}}+ ?(?=\d)"
    rf"|{_OPERATOR}|(?<=[^\W\d]),(?=[A-Z])|(?<=[\w)]) - (?=[\d(]|[A-Za-z]\b))++"
)
# An operator, or a bracket that touches a symbol from outside: f(x), (CH2)n.
_GLUE = re.compile(
    rf"[{_OPERATOR[1:-1]}()\[\]](?:(?<![()\[\]])|(?<=[A-Za-z][(\[])|(?<=[)\]])[A-Za-z{_TECHNICAL}])"
)
_CORE = re.compile(r"[\w(\[].*(?:[\w)\]]['′]*+(?:(?<![a-z]{2})[+-])?)")
_CLITICS = re.compile("[a-z='-]+", re.IGNORECASE)
_PARTNERS = {")": "(", "]": "["}


def find_formulas(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each formula, in order."""
    if not _GLUE.search(text):
        return
    for expression in _EXPRESSION.finditer(text):
        if not _GLUE.search(expression[0]):
            continue
        for start, end in _balanced(text, *expression.span()):
            core = _CORE.search(text, start, end)
            # Some languages join their affixes with an equals sign, as in Ainu a=e.
            if core and _GLUE.search(core[0]) and not _CLITICS.fullmatch(core[0]):
                yield core.span()


def _balanced(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The stretches between the brackets that have no partner."""
    waiting: list[int] = []
    for position in range(start, end):
        if text[position] in "([":
            waiting.append(position)
        elif waiting and text[waiting[-1]] == _PARTNERS.get(text[position]):
            waiting.pop()
        elif text[position] in _PARTNERS:
            waiting.append(position)
    for position in (*waiting, end):
        yield start, position
        start = position + 1
