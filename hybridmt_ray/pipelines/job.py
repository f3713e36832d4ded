"""What every worker of a run is told, and how it turns results into a part."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from hybridmt_ray import storage
from hybridmt_ray.corpus import sources
from hybridmt_ray.corpus.layout import Layout
from hybridmt_ray.corpus.output import read_part
from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines import parts
from hybridmt_ray.pipelines.destination import Destination
from hybridmt_ray.pipelines.parts import Record
from hybridmt_ray.pipelines.runner import Limits
from hybridmt_ray.pipelines.stopped import RunStopped, unseen
from hybridmt_ray.system import System


def fingerprints(system: System, options: Options) -> dict[str, Any]:
    """All that decides a translation. The device is left out, so a run can resume on another."""
    languages = system.languages(options)
    return {
        "system": system.fingerprint,
        "languages": "-".join(languages),
        "glossary": options.glossary and sources.digest(options.glossary, *languages),
        "memory": options.memory and sources.digest(options.memory, *languages),
        **{
            name: value
            for name, value in vars(options).items()
            if name not in ("glossary", "memory", "device", "reverse")
        },
    }


@dataclass(frozen=True)
class Job:
    run: str
    system: str
    options: Options
    settings: dict[str, Any]
    target_lang: str
    layout: Layout
    destination: Destination
    limits: Limits

    @cached_property
    def shape(self) -> str:
        columns = [(field.name, str(field.type)) for field in self.layout.output_schema]
        return parts.digest([columns, self.layout.reference_column])

    def open_system(self) -> System:
        """Load the system, having made sure that this machine sees what the driver sees."""
        if not self._is_latest():
            raise unseen(self.destination.output)
        try:
            system = System.load(self.system)
        except UserError:
            if storage.exists(self.system):
                raise
            raise unseen(self.system) from None
        try:
            here = fingerprints(system, self.options)
        except UserError:
            files = filter(None, [self.options.glossary, self.options.memory])
            raise unseen(" or ".join(files)) from None
        if differing := [name for name in here if here[name] != self.settings[name]]:
            raise UserError(
                f"A worker found a different {' and '.join(differing)} than the run started with. "
                "Leave it unchanged during a run, keep it in one shared place, and run again."
            )
        return system

    def commit(self, table: pa.Table, record: Record, name: str) -> Record:
        """Score a part against its references, and write it."""
        record = replace(record, shape=self.shape, tally=replace(record.tally, bleu=[]))
        if self.layout.reference_column is not None:
            from hybridmt_ray.scoring.corpus import bleu_statistics

            translations = table[self.layout.added[0]].to_pylist()
            pairs = [
                (translation or "", reference)
                for translation, reference in zip(
                    translations, self.layout.references(table), strict=True
                )
                if reference is not None
            ]
            if pairs:
                hypotheses, references = zip(*pairs, strict=True)
                statistics = bleu_statistics(hypotheses, references, self.target_lang)
                record.tally.bleu = statistics.sum(axis=0).tolist()
        if not self._is_latest():  # A worker can outlive its driver, and so the claim.
            raise RunStopped(
                f"Stopped: {self.destination.output} was removed, or another run has taken it over."
            )
        parts.write_part(table, record, self.destination.part(name))
        return record

    def reshape(self, name: str, record: Record) -> Record:
        """Fit a finished part to this run's columns and reference, without translating again."""
        location = self.destination.part(name)
        old = read_part(location)
        schema = self.layout.output_schema
        lost = [
            column
            for column in old.column_names
            if column not in schema.names and old[column].null_count < len(old)
        ]
        try:
            columns = [
                old[field.name].cast(field.type)
                if field.name in old.column_names
                else pa.nulls(len(old), field.type)
                for field in schema
            ]
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            columns = None
        if lost or columns is None:
            raise UserError(
                f"The columns of {location} no longer fit the input's. Choose another output."
            )
        return self.commit(pa.table(columns, schema=schema), record, name)

    def _is_latest(self) -> bool:
        try:
            return storage.read_json(self.destination.run_file)["run"] == self.run
        except FileNotFoundError:
            return False
