"""A finished shard on disk: a Parquet file whose footer says what made it and what it holds.

Rows and record appear in one atomic write, so the parts themselves are a run's only state.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.steps.batch import Translation

FORMAT_VERSION = 1
FOOTER_KEY = b"hybridmt"
NULL_ROWS = "none"


@dataclass
class Tally:
    """Counts that add up over shards. With several columns, all but ``rows`` count cells."""

    rows: int = 0
    engines: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    flagged: int = 0
    isolated: list[dict[str, Any]] = field(default_factory=list)
    """The file, row, column and cause of each fault, and the engine that stood in, if any."""
    bleu: list[int] = field(default_factory=list)
    """Sufficient statistics, where there are references."""

    @property
    def score(self) -> float | None:
        """Corpus BLEU."""
        if not self.bleu:
            return None
        from hybridmt_ray.scoring.corpus import bleu_from

        return float(bleu_from(np.array(self.bleu)))

    @classmethod
    def of(cls, rows: int, results: Sequence[Translation]) -> Self:
        flagged = [result.flags for result in results if result.flags]
        return cls(
            rows,
            Counter(result.engine or NULL_ROWS for result in results),
            Counter(flag for flags in flagged for flag in flags),
            len(flagged),
        )

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> Self:
        total = cls()
        for tally in tallies:
            total.rows += tally.rows
            total.engines.update(tally.engines)
            total.flags.update(tally.flags)
            total.flagged += tally.flagged
            total.isolated += tally.isolated
            if tally.bleu:
                so_far = total.bleu or [0] * len(tally.bleu)
                total.bleu = [a + b for a, b in zip(so_far, tally.bleu, strict=True)]
        return total


@dataclass(frozen=True)
class Origin:
    """The input file that a part came from."""

    name: str
    digest: str
    cuts: str
    """A digest of where its shards begin and end."""


@dataclass(frozen=True)
class Record:
    origin: Origin
    settings: dict[str, Any]
    """Everything besides the input that decided the translations."""
    shape: str
    """A digest of the other columns and the reference, which can change without retranslating."""
    tally: Tally


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_part(table: pa.Table, record: Record, location: str) -> None:
    footer = {**vars(record), "origin": asdict(record.origin), "tally": vars(record.tally)}
    with (
        storage.atomic_path(location) as draft,
        pq.ParquetWriter(draft, table.schema, compression="zstd") as writer,
    ):
        writer.write_table(table)
        writer.add_key_value_metadata(
            {FOOTER_KEY: json.dumps({"format": FORMAT_VERSION, **footer}, sort_keys=True)}
        )


def read_record(location: str) -> Record | None:
    """None for a part that was cut short or damaged, which is simply made again."""
    filesystem, path = storage.resolve(location)
    try:
        with filesystem.open_input_file(path) as stream:
            metadata = pq.read_metadata(stream).metadata or {}
    except pa.ArrowInvalid:
        return None
    if FOOTER_KEY not in metadata:
        raise UserError(f"{location} was not written by hybridmt. Move it out of the output.")
    footer = json.loads(metadata[FOOTER_KEY])
    if footer["format"] > FORMAT_VERSION:
        raise UserError(
            f"{location} has run format {footer['format']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade hybridmt, or choose another output."
        )
    counts = footer["tally"]
    counts.update(engines=Counter(counts["engines"]), flags=Counter(counts["flags"]))
    return Record(Origin(**footer["origin"]), footer["settings"], footer["shape"], Tally(**counts))
