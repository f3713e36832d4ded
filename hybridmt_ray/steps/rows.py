"""The first and last steps: rows to segments, and segments back to rows."""

from dataclasses import dataclass

from hybridmt_ray.errors import UserError
from hybridmt_ray.selection.slate import Choice, Slate
from hybridmt_ray.steps.batch import Alternative, Batch, PendingRow, Translation
from hybridmt_ray.steps.toolkit import Toolkit
from hybridmt_ray.text.segment import Segment

MEMORY = "memory"


@dataclass(frozen=True)
class Prepare:
    """Split and protect each row, reuse the memory, and keep one slate per distinct segment."""

    toolkit: Toolkit
    name = "prepare"
    pool = None

    def __call__(self, batch: Batch) -> None:
        slates: dict[Segment, Slate] = {}
        batch.plans = [self._plan(number, row, slates) for number, row in enumerate(batch.rows)]
        batch.slates = list(slates.values())

    def _plan(
        self, number: int, row: str | None, slates: dict[Segment, Slate]
    ) -> PendingRow | Translation:
        if row is None:
            return Translation(None, None, None)
        if not isinstance(row, str):
            raise UserError(f"Row {number + 1} is {type(row).__name__}. Pass text, or None.")
        memory = self.toolkit.memory
        if memory is not None and (remembered := memory.get(row)) is not None:
            return Translation(remembered, MEMORY, 1.0)
        layout = self.toolkit.preparer.prepare(row)
        if not layout.segments:
            engine = MEMORY if layout.remembered else "copy"
            return Translation(layout.assemble([]), engine, float(not layout.flags), layout.flags)
        for segment in layout.segments:
            if segment not in slates:
                slates[segment] = Slate(segment)
        return PendingRow(layout, [slates[segment] for segment in layout.segments])


@dataclass(frozen=True)
class Assemble:
    """Join each row's chosen segments and restore what was protected."""

    toolkit: Toolkit
    name = "assemble"
    pool = None

    def __call__(self, batch: Batch) -> None:
        batch.results = [
            plan if isinstance(plan, Translation) else self._join(plan) for plan in batch.plans
        ]

    def _join(self, row: PendingRow) -> Translation:
        choices = [slate.choice for slate in row.slates if slate.choice is not None]
        engines = {choice.engine for choice in choices}
        if row.layout.remembered:
            engines.add(MEMORY)
        flags = tuple(sorted(set(row.layout.flags).union(*(choice.flags for choice in choices))))
        lengths = [len(slate.segment.text) for slate in row.slates]
        weighted = zip(lengths, choices, strict=True)
        confidence = sum(length * choice.confidence for length, choice in weighted) / sum(lengths)
        return Translation(
            text=row.layout.assemble([choice.text for choice in choices]),
            engine=engines.pop() if len(engines) == 1 else "mixed",
            # One broken sentence must send a long row to the reviewer.
            confidence=round(confidence / 2 if flags else confidence, 4),
            flags=flags,
            candidates=self._alternatives(row, choices) if self.toolkit.options.candidates else (),
        )

    def _alternatives(self, row: PendingRow, choices: list[Choice]) -> tuple[Alternative, ...]:
        texts = [choice.text for choice in choices]
        return tuple(
            Alternative(
                segment=at,
                text=row.layout.assemble(
                    [*texts[:at], self.toolkit.mended(slate, entry), *texts[at + 1 :]]
                ),
                engine=entry.engine,
                chosen=entry is choices[at].entry,
                flags=entry.flags,
                scores=entry.measures,
                reason=choices[at].reason if entry is choices[at].entry else "",
            )
            for at, slate in enumerate(row.slates)
            for entry in slate.entries
        )
