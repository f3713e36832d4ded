"""What a run reports: a few lines for a person, and JSON for a scheduler."""

from dataclasses import dataclass
from typing import Any

from hybridmt_ray.pipelines.parts import FORMAT_VERSION, NULL_ROWS, Tally

SOME_ROWS_FAILED = 3
MOST_LISTED = 10


@dataclass(frozen=True)
class Summary:
    """Counts cover the whole output, however many runs made it. Times cover this run."""

    output: str
    location: str
    """Where the JSON form is."""
    tally: Tally
    translated: int
    """The rows that this run added."""
    seconds: float
    stage_seconds: dict[str, float]
    """Processor time per step, over all workers."""
    pools: list[dict[str, Any]]
    """Empty where the run needed no Ray."""
    fingerprints: dict[str, Any]
    stopped: str | None = None
    """Why the run ended before the output was whole."""

    @property
    def rows(self) -> int:
        return self.tally.rows

    @property
    def failed(self) -> list[dict[str, Any]]:
        """The rows that no engine could translate."""
        return [row for row in self.tally.isolated if row["engine"] is None]

    @property
    def exit_status(self) -> int:
        return SOME_ROWS_FAILED if self.failed else 0

    @property
    def bleu(self) -> float | None:
        return self.tally.score

    @property
    def shares(self) -> dict[str, float]:
        """Each engine's share of the rows that have a translation."""
        counts = {name: n for name, n in self.tally.engines.most_common() if name != NULL_ROWS}
        return {name: count / sum(counts.values()) for name, count in counts.items()}

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT_VERSION,
            "output": self.output,
            "complete": self.stopped is None,
            "stopped": self.stopped,
            "rows": self.rows,
            "rows_this_run": self.translated,
            "seconds": round(self.seconds, 2),
            "rows_per_second": round(self.translated / self.seconds, 1),
            "engines": dict(self.tally.engines.most_common()),
            "engine_shares": self.shares,
            "flagged": self.tally.flagged,
            "flags": dict(self.tally.flags.most_common()),
            "failed": len(self.failed),
            "isolated": self.tally.isolated,
            "bleu": self.bleu,
            "stage_seconds": {name: round(time, 3) for name, time in self.stage_seconds.items()},
            "pools": self.pools,
            "fingerprints": self.fingerprints,
        }

    def __str__(self) -> str:
        earlier = self.rows - self.translated
        lines = [
            f"Translated {self.translated:,} rows in {self.seconds:,.1f} s "
            f"({self.translated / self.seconds:,.1f} rows/s)"
            + (f"; {earlier:,} were already done" if earlier else "")
        ]
        if self.shares:
            shares = ", ".join(f"{name} {share:.1%}" for name, share in self.shares.items())
            lines.append(f"Engines: {shares}")
        flags = ", ".join(f"{flag} {count:,}" for flag, count in self.tally.flags.most_common())
        lines.append(f"Flagged: {self.tally.flagged:,}" + (f" ({flags})" if flags else ""))
        if self.bleu is not None:
            lines.append(f"BLEU:    {self.bleu:.2f}")
        if isolated := sorted(self.tally.isolated, key=lambda row: row["engine"] is not None):
            lines.append(
                f"Faults:  {len(isolated):,}, of which {len(self.failed):,} left without a "
                "translation (--on-change redo tries them again)"
            )
            lines += [
                f"  {row['file']} row {row['row']}: {row['cause']}; "
                + (f"translated by {row['engine']} alone" if row["engine"] else "not translated")
                for row in isolated[:MOST_LISTED]
            ]
            if len(isolated) > MOST_LISTED:
                lines.append("  The summary file lists the rest.")
        return "\n".join([*lines, f"Output:  {self.output}", f"Summary: {self.location}"])
