"""What the steps of one run work with, each part loaded when it is first needed."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from hybridmt_ray.engine import Engine
from hybridmt_ray.manifest import Manifest
from hybridmt_ray.options import Options, Preset
from hybridmt_ray.selection.examples import Examples
from hybridmt_ray.selection.slate import Entry, Slate
from hybridmt_ray.text.glossary import Glossary
from hybridmt_ray.text.memory import Memory
from hybridmt_ray.text.prepare import Preparer
from hybridmt_ray.text.verify import Verifier


class Toolkit:
    """One direction of a stored system under one set of options."""

    def __init__(self, folder: Path, manifest: Manifest, options: Options, threads: int) -> None:
        self.folder, self.options, self.threads = folder, options, threads
        self.direction, self.opposite = manifest.forward, manifest.backward
        if options.reverse:
            self.direction, self.opposite = self.opposite, self.direction
        self.languages = self.direction.source, self.direction.target
        self._engines: dict[tuple[str, bool, Preset], Engine] = {}

    def engine(self, name: str, *, back: bool = False, effort: Preset = "default") -> Engine:
        """An engine for this direction, or with ``back`` for the opposite one."""
        if (name, back, effort) not in self._engines:
            source, target = reversed(self.languages) if back else self.languages
            self._engines[name, back, effort] = self._load_engine(name, source, target, effort)
        return self._engines[name, back, effort]

    def _load_engine(self, name: str, source: str, target: str, effort: Preset) -> Engine:
        # Imported here, so that a process pays only for the engines that it runs.
        if name == "smt":
            from hybridmt_ray.smt.engine import SmtEngine

            return SmtEngine.load(self.folder / name, source, target, effort)
        from hybridmt_ray.nmt.engine import NmtEngine

        device = self.options.device
        return NmtEngine.load(self.folder / name, source, target, effort, device, self.threads)

    def check(self, slate: Slate, entries: Iterable[Entry]) -> None:
        """Fill in the flags of those that have not been checked."""
        for entry in entries:
            if not entry.checked and self.options.protect:
                entry.flags = self.verifier.flags(slate.segment, entry.text)
            entry.checked = True

    def mended(self, slate: Slate, entry: Entry) -> str:
        """A candidate's text as it would be delivered: with every protected span, once."""
        return self.verifier.safest(slate.segment, [entry.text])[1] if entry.flags else entry.text

    @cached_property
    def preparer(self) -> Preparer:
        glossary = None
        if self.options.glossary is not None:
            from hybridmt_ray.corpus.terms import read_terms

            terms = read_terms(self.options.glossary, *self.languages, self.options.encoding)
            glossary = Glossary(terms, *self.languages)
        return Preparer(
            *self.languages,
            frozenset(self.direction.alphabet),
            glossary,
            self.options.protect,
            target_alphabet=frozenset(self.opposite.alphabet),
            translated_names=frozenset(self.direction.translated_names),
            memory=self.memory,
        )

    @cached_property
    def memory(self) -> Memory | None:
        if self.options.memory is None:
            return None
        from hybridmt_ray.corpus.parallel import read_pairs

        pairs = read_pairs(self.options.memory, *self.languages, self.options.encoding, codes=True)
        return Memory(pairs, self.direction.source)

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(*self.languages, self.direction.length_ratio)

    @cached_property
    def examples(self) -> Examples:
        return Examples.load(self.folder / "examples", *self.languages)
