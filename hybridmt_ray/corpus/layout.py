"""The columns of a translation run: those that go in, and those that come out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from hybridmt_ray.corpus.request import KEEP_TARGET
from hybridmt_ray.corpus.values import JSON, json_column, texts_of

KEPT_ENGINE = "kept"
"""In the ``engine`` column, for a segment that was locked or already translated."""

_RESULT_TYPES = {
    "translation": pa.string(),
    "engine": pa.string(),
    "confidence": pa.float64(),
    "flags": pa.string(),
    "candidates": JSON,
}


class Result(Protocol):
    """What the translator says about one text."""

    @property
    def text(self) -> str | None: ...
    @property
    def engine(self) -> str | None: ...
    @property
    def confidence(self) -> float | None: ...
    @property
    def flags(self) -> Sequence[str]: ...
    @property
    def candidates(self) -> Sequence[Any]: ...


class Delivered(NamedTuple):
    """One translated row, for the formats that hold a single text."""

    source: str | None
    translation: str | None
    engine: str | None
    flags: str

    @property
    def is_new(self) -> bool:
        """Whether this run made a translation for the row."""
        return bool(self.translation) and self.engine != KEPT_ENGINE


@dataclass(frozen=True)
class Layout:
    """How to take texts out of a shard, and put their translations beside them."""

    source_lang: str
    target_lang: str
    schema: pa.Schema
    columns: tuple[str, ...]
    reference_column: str | None = None
    candidates: bool = False

    @property
    def _kinds(self) -> list[str]:
        return [kind for kind in _RESULT_TYPES if self.candidates or kind != "candidates"]

    def result_names(self, column: str) -> dict[str, str]:
        """Each kind of result's column. Names gain a prefix, then a number, until none is taken."""
        taken = {name.casefold() for name in self.schema.names}
        prefixes = [""] * (len(self.columns) == 1) + [f"{column}_"]
        prefixes += [f"{column}_{number}_" for number in range(2, len(taken) + 3)]
        prefix = next(
            prefix
            for prefix in prefixes
            if taken.isdisjoint((prefix + kind).casefold() for kind in self._kinds)
        )
        return {kind: prefix + kind for kind in self._kinds}

    @property
    def added(self) -> tuple[str, ...]:
        return tuple(self.output_schema.names[len(self.schema) :])

    @property
    def output_schema(self) -> pa.Schema:
        added = [
            pa.field(name, _RESULT_TYPES[kind])
            for column in self.columns
            for kind, name in self.result_names(column).items()
        ]
        return pa.schema([*self.schema, *added], self.schema.metadata)

    def texts(self, table: pa.Table, column: str) -> list[str | None]:
        """What to translate; None for a null, and for a locked or finished segment."""
        texts = texts_of(table[column])
        for row in self._kept(table, column):
            texts[row] = None
        return texts

    def references(self, table: pa.Table) -> list[str | None]:
        return texts_of(table[self.reference_column])

    def with_results(self, table: pa.Table, results: Sequence[Sequence[Result]]) -> pa.Table:
        """The shard with one list of results for each of ``columns`` added to it."""
        added = []
        for column, rows in zip(self.columns, results, strict=True):
            values: dict[str, Any] = {
                "translation": [row.text for row in rows],
                "engine": [row.engine for row in rows],
                "confidence": [_rounded(row.confidence) for row in rows],
                "flags": [",".join(row.flags) for row in rows],
            }
            for row, target in self._kept(table, column).items():
                values["translation"][row], values["engine"][row] = target, KEPT_ENGINE
                values["confidence"][row] = None
            added += [pa.array(cells, _RESULT_TYPES[kind]) for kind, cells in values.items()]
            if self.candidates:
                added.append(json_column([_plain(row.candidates) for row in rows]))
        return pa.Table.from_arrays([*table.columns, *added], schema=self.output_schema)

    def delivered(self, part: pa.Table) -> list[Delivered]:
        """The rows of a finished part whose one column was translated."""
        names = self.result_names(self.columns[0])
        results = (part[names[kind]].to_pylist() for kind in Delivered._fields[1:])
        return list(map(Delivered, texts_of(part[self.columns[0]]), *results))

    def _kept(self, table: pa.Table, column: str) -> dict[int, str | None]:
        """By row, the text that stands in place of a translation."""
        types = dict(zip(table.schema.names, table.schema.types, strict=True))
        if types.get(KEEP_TARGET) != pa.bool_() or self.target_lang not in types:
            return {}
        sources, targets = texts_of(table[column]), texts_of(table[self.target_lang])
        return {
            row: targets[row] or sources[row]
            for row, keep in enumerate(table[KEEP_TARGET].to_pylist())
            if keep
        }


def _rounded(confidence: float | None) -> float | None:
    return None if confidence is None else round(float(confidence), 4)


def _plain(value: Any) -> Any:
    """Named tuples, dataclasses and NumPy numbers as the objects and numbers of JSON."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value
