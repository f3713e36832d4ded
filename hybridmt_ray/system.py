"""A trained system on disk, and translating with it in the calling process."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.manifest import Direction, Manifest
from hybridmt_ray.options import Options
from hybridmt_ray.steps.batch import Batch, Step, Translation

if TYPE_CHECKING:  # These load Numba, which a process that only opens a system can do without.
    from hybridmt_ray.steps.toolkit import Toolkit

BATCH_ROWS = 2000


class System:
    """Both directions of each engine, with the selector that was fitted for them."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self._toolkit: Toolkit | None = None

    @classmethod
    def load(cls, path: storage.Location) -> Self:
        """Open a folder that ``train`` made. Engines load when they are first needed."""
        folder = storage.fetch_folder(path)
        return cls(folder, Manifest.read(folder))

    @property
    def engines(self) -> list[str]:
        """The engines that translate forward."""
        return self.manifest.forward.engines

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    def direction(self, options: Options) -> Direction:
        return self.manifest.backward if options.reverse else self.manifest.forward

    def languages(self, options: Options) -> tuple[str, str]:
        """The source and the target under these options."""
        direction = self.direction(options)
        return direction.source, direction.target

    def toolkit(self, options: Options, threads: int = 1) -> "Toolkit":
        """What the steps work with. The last one is kept, so that repeated calls load nothing."""
        from hybridmt_ray.steps.toolkit import Toolkit

        kept = self._toolkit
        if kept is None or (kept.options, kept.threads) != (options, threads):
            kept = self._toolkit = Toolkit(self.folder, self.manifest, options, threads)
        return kept

    def steps(self, options: Options, threads: int = 1) -> list[Step]:
        """The steps that turn a batch's rows into results, in order."""
        from hybridmt_ray.steps.recipes import recipe

        return recipe(self.toolkit(options, threads))

    def translate(self, texts: Iterable[str | None], **options: Any) -> list[str | None]:
        """Translate each text. The keywords are the fields of `Options`."""
        return [result.text for result in self.translate_rows(texts, Options(**options))]

    def translate_rows(
        self, texts: Iterable[str | None], options: Options | None = None
    ) -> list[Translation]:
        """Translate each text, and tell its engine, confidence and flags too."""
        if isinstance(texts, str):
            raise UserError("Pass a list of texts, such as [text], rather than one string.")
        steps = self.steps(options or Options(), available_cores())
        results: list[Translation] = []
        remaining = iter(texts)
        while rows := list(islice(remaining, BATCH_ROWS)):
            batch = Batch(rows)
            for step in steps:
                step(batch)
            results += batch.results
        return results


def available_cores() -> int:
    """The threads that one process should use: OMP_NUM_THREADS, or else its cores up to 8."""
    asked = os.getenv("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else min(os.cpu_count() or 1, 8)
