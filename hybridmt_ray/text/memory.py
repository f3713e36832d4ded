"""A translation memory: texts that were translated before and are reused as they are."""

import re
from collections.abc import Iterable

from hybridmt_ray.text.normalize import normalize

_CODE = re.compile(r"</?g\d+>|<x\d+/>")


class Memory:
    """Exact matches, up to spelling. Of two entries for one source, the later wins.

    An entry with the inline codes of TMX or XLIFF matches its text without them too.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]], source_lang: str) -> None:
        self._source_lang = source_lang
        self._targets: dict[str, str] = {}
        uncoded = {}
        for source, target in pairs:
            if target.strip():
                self._targets[self._key(source)] = target
                if "<" in source and _CODE.search(source):
                    uncoded[self._key(_CODE.sub("", source))] = _CODE.sub("", target)
        self._targets = uncoded | self._targets
        self._targets.pop("", None)

    def __len__(self) -> int:
        return len(self._targets)

    def get(self, text: str) -> str | None:
        """The stored translation of a text, inside the white space that the text has around it."""
        target = self._targets.get(self._key(text))
        if target is None:
            return None
        return text[: len(text) - len(text.lstrip())] + target.strip() + text[len(text.rstrip()) :]

    def _key(self, text: str) -> str:
        return "\n".join([normalize(line, self._source_lang) for line in text.strip().splitlines()])
