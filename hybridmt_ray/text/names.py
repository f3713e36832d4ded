"""Acronyms and Latin names are protected, except those that the training corpus translates."""

import re
from collections import Counter
from collections.abc import Iterable

from hybridmt_ray.text.languages import LATIN, language

_ANY_WORD = re.compile(rf"(?<![{LATIN}\d])[A-Za-z]++(?![{LATIN}\d])")
_ACRONYM = re.compile(rf"(?<![{LATIN}\d])[A-Za-z][a-z]*+[A-Z][A-Za-z]*+(?![{LATIN}\d])")


def translated_names(pairs: Iterable[tuple[str, str]], source_lang: str) -> list[str]:
    """List the acronyms and names that the translators of a corpus mostly did not copy.

    In Vietnamese into Japanese, ``GTGT`` (value-added) is one, and ``PDF`` is not.
    """
    pattern = _ACRONYM if language(source_lang).latin else _ANY_WORD
    balance: Counter[str] = Counter()
    for source, target in pairs:
        for name in pattern.findall(source):
            balance[name] += -1 if name in target else 1
    return sorted(name for name, lead in balance.items() if lead >= 2)
