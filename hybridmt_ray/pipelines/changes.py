"""Deciding which finished parts still stand when a run is repeated."""

import logging
from collections.abc import Mapping
from typing import Any, Literal

from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines.parts import Origin, Record

logger = logging.getLogger(__name__)

OnChange = Literal["fail", "keep", "redo"]

BY_CONTENT = ("system", "glossary", "memory")
UNMIXABLE = ("columns", "candidates", "languages", "encoding")
MOST_LISTED = 8


def parts_that_stand(
    records: Mapping[str, Record],
    inputs: Mapping[str, Origin],
    settings: Mapping[str, Any],
    on_change: OnChange,
    output: str,
) -> dict[str, Record]:
    """The parts to keep, by name. Raises UserError where the user has to choose."""
    defaults = vars(Options())  # For options that are newer than a part.
    standing = {}
    changes: dict[str, None] = {}
    for name, record in records.items():
        now = inputs.get(record.origin.name)
        before = defaults | record.settings
        differing = [key for key in settings if before.get(key) != settings[key]]
        found = [_setting_change(key, before.get(key), settings[key]) for key in differing]
        if now != record.origin:
            found.append(f"input {record.origin.name} {'changed' if now else 'is gone'}")
        changes.update(dict.fromkeys(found))
        if on_change == "redo":
            # Rows that failed get another chance, in case the fault was the machine's.
            stands = not found and not record.tally.isolated
        else:
            # Old rows cannot be lined up with a file whose shards now fall elsewhere.
            stands = now is None or now.cuts == record.origin.cuts
        if on_change == "keep" and (unmixable := [key for key in differing if key in UNMIXABLE]):
            raise UserError(
                f"{output} cannot mix rows made with different {' and '.join(unmixable)}. "
                "Use --on-change redo, or choose another output."
            )
        if stands:
            standing[name] = record
    if changes and on_change == "fail":
        raise UserError(
            f"{output} holds finished rows, and since they were made: {_listed(list(changes))}. "
            "Pass --on-change redo to translate the affected rows again, or --on-change keep to "
            "leave them as they are."
        )
    if changes:
        logger.warning(
            "%s. Keeping %d of %d finished shards.",
            _listed(list(changes)),
            len(standing),
            len(records),
        )
    return standing


def _setting_change(key: str, before: Any, now: Any) -> str:
    if key not in BY_CONTENT:
        return f"{key} changed from {before} to {now}"
    return f"the {key} {'changed' if before and now else 'was added' if now else 'was left out'}"


def _listed(changes: list[str]) -> str:
    more = [f"{len(changes) - MOST_LISTED} more changes"] if len(changes) > MOST_LISTED else []
    return "; ".join(changes[:MOST_LISTED] + more)
