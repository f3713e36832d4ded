"""What a caller wants from a file, and which of the file's columns answer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from hybridmt_ray.corpus.languages import closest, fold
from hybridmt_ray.errors import UserError

KEEP_TARGET = "keep_target"
"""The boolean column by which a reader marks a segment as locked or already finished."""

_SOURCE_NAMES = ("text", "source", "source text", "src", "sentence", "term", "source term", "原文")
_TARGET_NAMES = (
    "target",
    "target text",
    "tgt",
    "trg",
    "target term",
    "translation",
    "訳文",
    "訳語",
)


@dataclass(frozen=True)
class Request:
    """The languages and columns to read."""

    source_lang: str
    target_lang: str
    purpose: Literal["translate", "pairs", "terms"]
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    """To translate. When empty, the column of the source language."""
    codes: bool = True
    """Whether inline codes are read as tags, or left out."""
    rewrite: bool = False
    """Whether the translations will be written back into a copy of this same document."""

    def find_columns(self, names: Sequence[str]) -> tuple[str, ...] | None:
        """The columns to translate, or else the source and the target. None if one is absent."""
        if self.columns:
            found = [self.find_named(names, column) for column in self.columns]
        elif self.purpose == "translate":
            by_language, by_role = self._source(names), _first_of(names, _SOURCE_NAMES)
            # "id", "no" and "ja_id" are language tags too, but more often number the rows.
            is_doubtful = by_role and fold(by_language or "").endswith(("id", "no"))
            found = [by_role if is_doubtful else by_language or by_role]
        else:
            found = [self._source(names), self._target(names)]
            if found[0] and not found[1]:
                found[1] = _first_of(names, ["translation"])
            elif not any(found):
                found = [_first_of(names, _SOURCE_NAMES), _first_of(names, _TARGET_NAMES)]
        columns = tuple(filter(None, found))
        return columns if len(set(columns)) == len(found) else None

    def find_named(self, names: Sequence[str], wanted: str) -> str | None:
        """The column that the user means by a name."""
        if wanted in names:
            return wanted
        return (
            _first_of(names, [fold(wanted)])
            or _only(names, closest(names, wanted))
            or (self._source(names) if wanted in ("source", "text") else None)
            or (self._target(names) if wanted == "target" else None)
        )

    def require_columns(self, table: pa.Table, location: str) -> tuple[str, ...]:
        """Like ``find_columns``, but a table's only text needs no name, and absence is an error."""
        if columns := self.find_columns(table.column_names):
            return columns
        if self.purpose == "translate" and not self.columns:
            texts = [
                name
                for name, column in zip(table.column_names, table.columns, strict=True)
                if column.type in (pa.string(), pa.large_string(), pa.string_view())
                or column.null_count == len(column)
            ]
            if len(texts) == 1:
                return (texts[0],)
        raise self.missing_columns(table.column_names, location)

    def missing_columns(self, names: Sequence[str], location: str) -> UserError:
        """The error for a file in which ``find_columns`` failed."""
        if self.columns:
            absent = [column for column in self.columns if not self.find_named(names, column)]
            problem = f"has no column {absent[0]!r}" if absent else "has one column named twice"
            remedy = "Check --column."
        elif self.purpose == "translate":
            problem = f"has no single column named {self.source_lang!r}, 'source' or 'text'"
            remedy = "Name the column to translate with --column."
        else:
            problem = f"needs one column for {self.source_lang!r} and one for {self.target_lang!r}"
            remedy = "Name them so in its header, or check the languages."
        return UserError(f"{location} {problem}. {describe_columns(names)} {remedy}")

    def _source(self, names: Sequence[str]) -> str | None:
        return _only(names, closest(names, self.source_lang, self.target_lang))

    def _target(self, names: Sequence[str]) -> str | None:
        return _only(names, closest(names, self.target_lang, self.source_lang))


def describe_columns(names: Sequence[str]) -> str:
    """List names for a message, unless they are sentences, which must stay out of logs."""
    if any(len(name) > 40 or name.count(" ") > 2 or name.endswith((".", "。")) for name in names):
        return "Its first row does not look like a header; add one."
    return f"Its columns are: {', '.join(filter(None, names[:30])) or 'none'}."


def _only(names: Sequence[str], positions: list[int]) -> str | None:
    return names[positions[0]] if len(positions) == 1 else None


def _first_of(names: Sequence[str], choices: Sequence[str]) -> str | None:
    folded = {fold(name): name for name in reversed(names)}
    folded |= {key.replace("_", " "): name for key, name in folded.items()}
    return next((folded[choice] for choice in choices if choice in folded), None)
