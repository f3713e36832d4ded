"""An output and the working files that let a later run continue it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

from hybridmt_ray import storage
from hybridmt_ray.corpus import output as formats
from hybridmt_ray.corpus.shards import Plan, Shard
from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines import parts
from hybridmt_ray.pipelines.parts import Origin, Record, Tally

EMPTY_PART = "part-empty.parquet"
READERS = 16


class Destination:
    """A folder output holds its own parts. A single file has them in a folder beside it."""

    def __init__(self, output: str) -> None:
        self.is_folder = formats.is_folder(output)
        self.output = storage.absolute(output)
        if self.is_folder:
            self.parts = self.output
            self.state = storage.join(self.output, "_hybridmt")
        else:
            parent, name = self.output.rsplit("/", 1)
            self.state = f"{parent}/_{name}.hybridmt"
            self.parts = storage.join(self.state, "parts")
        notes = self.output if self.is_folder else self.state
        self.marker = storage.join(notes, "_SUCCESS")
        self.summary = storage.join(notes, "_summary.json")
        self.staging = storage.join(self.state, "_staged")
        self.run_file = storage.join(self.state, "_run.json")
        """Names the latest run, so that workers can tell that they see the same place."""

    def part(self, name: str) -> str:
        return storage.join(self.parts, name)

    def refuse_foreign(self, *, replace: bool) -> None:
        """Stop before touching anything that no run of ours wrote."""
        found = storage.describe(self.output)
        if found.is_file if self.is_folder else storage.is_folder(self.output):
            kinds = ("file", "folder") if self.is_folder else ("folder", "file")
            raise UserError(
                f"{self.output} is a {kinds[0]}, but its name asks for a {kinds[1]}. "
                "Choose another output."
            )
        if storage.exists(self.run_file):
            return
        if found.is_file and found.size and not replace:
            raise UserError(
                f"{self.output} already exists. Choose another output, or replace it with "
                "--on-change redo."
            )
        if self.is_folder and any(
            not file.name.startswith(("_", ".")) and not _is_part(file.name)
            for file in storage.list_files(self.output)
        ):
            raise UserError(f"{self.output} holds other files. Choose a new or empty folder.")

    def was_deleted(self) -> bool:
        return not self.is_folder and storage.exists(self.marker) and not self._exists()

    def was_edited(self) -> bool:
        if self.is_folder or not storage.exists(self.marker) or not self._exists():
            return False
        return storage.read_json(self.marker)["sha256"] != self._content_digest()

    def records(self) -> dict[str, Record]:
        """The sound parts, by name."""
        names = [name for name in self._part_names() if name != EMPTY_PART]
        with ThreadPoolExecutor(READERS) as readers:
            found = readers.map(parts.read_record, map(self.part, names))
            return {name: record for name, record in zip(names, found, strict=True) if record}

    def reopen(self, standing: dict[str, Record]) -> None:
        """Withdraw the marker, then all parts but the given ones."""
        if self.is_folder:  # An old single file stays whole until the new one replaces it.
            storage.remove(self.marker)
        for name in self._part_names():
            if name not in standing:
                storage.remove(self.part(name))

    def is_complete(self, records: dict[str, Record]) -> bool:
        """Whether the finished output consists of exactly these parts."""
        return (
            storage.exists(self.marker)
            and storage.read_json(self.marker).get("parts") == _parts_digest(records)
            and self._exists()
        )

    def complete(self, plan: Plan, records: dict[str, Record]) -> None:
        """Publish the output and mark it whole."""
        if missing := records.keys() - self._part_names():
            raise UserError(f"{self.part(min(missing))} has disappeared. Run the command again.")
        marker = {
            "format": parts.FORMAT_VERSION,
            "rows": sum(record.tally.rows for record in records.values()),
            "parts": _parts_digest(records),
        }
        storage.remove_drafts(self.parts)
        storage.remove_drafts(self.staging)
        if not self.is_folder:
            storage.remove(self.marker)
            storage.remove_drafts(self.output.rsplit("/", 1)[0] or "/", of=self.output)
            formats.write_output(plan, map(self.part, sorted(records)), self.output)
            marker["sha256"] = self._content_digest()
        elif not records:
            nothing = Record(Origin("", "", ""), {}, "", Tally())
            table = plan.layout.output_schema.empty_table()
            parts.write_part(table, nothing, self.part(EMPTY_PART))
        storage.write_json(self.marker, marker)

    def _part_names(self) -> list[str]:
        listing = storage.list_files(self.parts, recursive=False)
        return [file.name for file in listing if _is_part(file.name)]

    def _exists(self) -> bool:
        return storage.exists(self.output)

    def _content_digest(self) -> str:
        filesystem, path = storage.resolve(self.output)
        with filesystem.open_input_file(path) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


def part_name(shard: Shard) -> str:
    return f"part-{shard.name}.parquet"


def _is_part(name: str) -> bool:
    return "/" not in name and PurePosixPath(name).match("part-*.parquet")


def _parts_digest(records: dict[str, Record]) -> str:
    return parts.digest(
        {
            name: parts.digest(
                [record.origin.digest, record.settings, record.shape, vars(record.tally)]
            )
            for name, record in records.items()
        }
    )
