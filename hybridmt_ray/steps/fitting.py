"""Fitting every recipe's choosing steps on dev."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options, Preset
from hybridmt_ray.selection.round_trip import BONUSES, pick
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.steps.choosing import Choose, ChooseByRoundTrip
from hybridmt_ray.steps.judge import Judge
from hybridmt_ray.steps.recipes import (
    better_engine,
    can_round_trip,
    lost_on_dev,
    ranker_name,
    recipe,
)
from hybridmt_ray.steps.toolkit import Toolkit

logger = logging.getLogger(__name__)


def fit_direction(toolkit: Toolkit, sources: Sequence[str], references: Sequence[str]) -> None:
    """Fill in ``toolkit.direction.fitted``. Single engines go first: the hybrids build on them."""
    direction = toolkit.direction
    variants: list[Options] = [replace(toolkit.options, engine=name) for name in direction.engines]  # type: ignore[arg-type]
    if can_round_trip(toolkit):
        variants.append(replace(toolkit.options, selector="round-trip"))
    if len(direction.engines) > 1:
        variants += [replace(toolkit.options, preset=p) for p in ("default", "fast", "best")]
    for options in variants:
        toolkit.options = options
        _fit_recipe(toolkit, sources, references)
    _describe(toolkit)


def sweep_bonus(toolkit: Toolkit, sources: Sequence[str]) -> tuple[float, dict[float, list[str]]]:
    """The round-trip rule's tuned bonus, and the translations that each bonus would give."""
    *steps, choose, assemble = recipe(toolkit)
    assert isinstance(choose, ChooseByRoundTrip)
    batch = Batch(list(sources))
    for step in steps:
        if not isinstance(step, Choose):
            step(batch)
    slates, sweep = batch.undecided(), {}
    for bonus in BONUSES:
        for slate, entry in zip(slates, pick(slates, bonus), strict=True):
            choose.decide(slate, entry)
        assemble(batch)
        sweep[bonus] = [result.text or "" for result in batch.results]
    return choose.fitted["bonus"], sweep


def _fit_recipe(toolkit: Toolkit, sources: Sequence[str], references: Sequence[str]) -> None:
    prepare, *steps, _ = recipe(toolkit)
    fitted = toolkit.direction.fitted
    while steps and (not isinstance(steps[-1], Choose) or steps[-1].name in fitted):
        steps.pop()
    batch = Batch(list(sources))
    prepare(batch)
    if not batch.slates:
        raise UserError("The dev corpus has no words to translate. Give --dev real sentences.")
    judge = Judge(toolkit, batch, references)
    for step in steps:
        if isinstance(step, Choose):
            fitted[step.name] = step.fit(batch, judge)
        else:
            step(batch)


def _describe(toolkit: Toolkit) -> None:
    fitted, way = toolkit.direction.fitted, " to ".join(toolkit.languages)
    scores = ", ".join(
        f"{name.removeprefix('choose.')} {fit['dev_bleu']:.2f}"
        for name, fit in fitted.items()
        if name.startswith("choose.")
    )
    logger.info("Dev BLEU, %s: %s", way, scores or "no engine")
    for preset in get_args(Preset):
        if lost_on_dev(toolkit, ranker_name(preset)):
            logger.warning(
                "%s, preset %s: the selector did not beat %s on held-out dev, which is used alone.",
                way,
                preset,
                better_engine(toolkit),
            )
