"""Text to a model's token numbers and back."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from hybridmt_ray.text.subwords import SPACE

Tokens = list[int]

START, END, UNKNOWN = "<pad>", "</s>", "<unk>"
LANGUAGE_TAG = re.compile(r">>\S+<<")
_RESERVED = re.compile(rf"<pad>|</?s>|<unk>|<0x[0-9A-F]{{2}}>|{LANGUAGE_TAG.pattern}|.*⁇.*|")
_COMPATIBILITY_FORMS = [*range(0xA0, 0x100), *range(0x2000, 0x3400), *range(0xFF01, 0xFFEF)]


class Pieces:
    """What each token of a model spells. A reserved token, such as the end, spells nothing."""

    def __init__(self, spellings: list[str], end: int, unknown: int) -> None:
        self.spellings = spellings
        self.end = end
        self.unknown = unknown
        self.reserved = [token for token, spelling in enumerate(spellings) if not spelling]
        self.unwritable = [token for token in self.reserved if token != end]

    def decode(self, tokens: Iterable[int]) -> str:
        spellings = self.spellings
        return " ".join("".join([spellings[token] for token in tokens]).split())


def spelling_of(piece: str) -> str:
    return "" if _RESERVED.fullmatch(piece) else piece.replace(SPACE, " ")


class Side(Pieces):
    """The pieces that a model reads, or those it writes. Text never encodes to a reserved one."""

    def __init__(self, subwords: bytes, pieces: Sequence[str]) -> None:
        self.subwords = subwords
        self.pieces = list(pieces)
        self.splitter = SentencePieceProcessor(model_proto=subwords)
        self.numbers = {piece: token for token, piece in enumerate(pieces)}
        super().__init__(list(map(spelling_of, pieces)), self.numbers[END], self.numbers[UNKNOWN])
        self._ordinary = {
            piece: token for piece, token in self.numbers.items() if self.spellings[token]
        }

    def encode(self, texts: Sequence[str], sharpness: float | None = None) -> list[Tokens]:
        """Tokens of each text, closed by the end token. A ``sharpness`` samples the split."""
        if not texts:
            return []
        sampling: dict[str, Any] = {"enable_sampling": True, "alpha": sharpness, "nbest_size": -1}
        splits = self.splitter.encode(
            list(texts), out_type=str, num_threads=1, **(sampling if sharpness else {})
        )
        return [self._number(split) for split in splits]

    def _number(self, split: list[str]) -> Tokens:
        ordinary = self._ordinary
        try:
            tokens = [ordinary[piece] for piece in split]
        except KeyError:
            tokens = [
                ordinary.get(part, self.unknown)
                for piece in split
                for part in (piece if _RESERVED.fullmatch(piece) else [piece])
            ]
        tokens.append(self.end)
        return tokens

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters that encode without an unknown token."""
        known = {spelling for spelling in self.spellings if len(spelling) == 1}
        # A Marian model folds these itself, so it knows a full-width bracket as the plain one.
        forms = [
            form
            for form in map(chr, _COMPATIBILITY_FORMS)
            if unicodedata.decomposition(form).startswith(("<wide>", "<narrow>"))
        ]
        encoded = zip(forms, self.encode(forms), strict=True)
        return frozenset(known | {form for form, tokens in encoded if self.unknown not in tokens})


class Vocabulary:
    """Both sides of a model, and the token that its decoder starts from."""

    def __init__(self, source: Side, target: Side, start: int) -> None:
        self.source = source
        self.target = target
        self.start = start

    @classmethod
    def around(cls, subwords: Sequence[bytes], tags: Sequence[str] = ()) -> "Vocabulary":
        """Number the pieces of one joint SentencePiece model, or of one for each side."""
        sides = []
        for model in subwords:
            splitter = SentencePieceProcessor(model_proto=model)
            learned = splitter.id_to_piece(list(range(len(splitter))))
            sides.append(Side(model, list(dict.fromkeys([END, UNKNOWN, START, *tags, *learned]))))
        return cls(sides[0], sides[-1], sides[-1].numbers[START])

    def encode_sources(
        self, texts: Sequence[str], tag: str | None, sharpness: float | None = None
    ) -> list[Tokens]:
        encoded = self.source.encode(texts, sharpness)
        if tag is None:
            return encoded
        return [[self.source.numbers[tag], *tokens] for tokens in encoded]

    def save(self, folder: Path) -> None:
        (folder / "source.spm").write_bytes(self.source.subwords)
        (folder / "target.spm").write_bytes(self.target.subwords)
        listing = {"source": self.source.pieces, "target": self.target.pieces, "start": self.start}
        (folder / "pieces.json").write_text(json.dumps(listing, ensure_ascii=False), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        listing = json.loads((folder / "pieces.json").read_bytes())
        source, target = (
            Side((folder / f"{side}.spm").read_bytes(), listing[side])
            for side in ("source", "target")
        )
        return cls(source, target, listing["start"])
