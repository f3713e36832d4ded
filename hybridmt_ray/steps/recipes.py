"""Which steps each engine, selector and preset runs, and in what order."""

from hybridmt_ray.errors import UserError
from hybridmt_ray.steps.batch import Step
from hybridmt_ray.steps.choosing import ChooseByRoundTrip, ChooseFirst, ChooseLearned
from hybridmt_ray.steps.engines import Combine, Propose, Rate, RoundTrip
from hybridmt_ray.steps.rows import Assemble, Prepare
from hybridmt_ray.steps.toolkit import Toolkit


def recipe(toolkit: Toolkit) -> list[Step]:
    """The steps for the toolkit's options, or a `UserError` if the system cannot follow them."""
    options, engines = toolkit.options, toolkit.direction.engines
    way = " to ".join(toolkit.languages)
    if not engines or options.engine not in ("hybrid", *engines):
        remedy = f"Use --engine {engines[0]}" if engines else "Train it with --nmt-back-from"
        wanted = f"{options.engine} engine" if engines else "engine"
        raise UserError(f"This system has no {wanted} for {way}. {remedy}.")
    if options.engine != "hybrid":
        middle = _single(toolkit, options.engine)
    elif options.selector == "round-trip":
        if not can_round_trip(toolkit):
            raise UserError(
                "The round-trip rule needs both engines in both directions, and this system "
                "lacks one. Use --selector learned."
            )
        middle = _round_trip(toolkit)
    elif len(engines) == 1:
        middle = _single(toolkit, engines[0])
    else:
        middle = _learned(toolkit)
    return [Prepare(toolkit), *middle, Assemble(toolkit)]


def can_round_trip(toolkit: Toolkit) -> bool:
    return len(toolkit.direction.engines) == len(toolkit.opposite.engines) == 2


def better_engine(toolkit: Toolkit) -> str:
    """The engine with the higher BLEU on dev."""
    fitted = toolkit.direction.fitted
    return max(toolkit.direction.engines, key=lambda name: fitted[f"choose.{name}"]["dev_bleu"])


def _single(toolkit: Toolkit, engine: str) -> list[Step]:
    return [
        Propose(toolkit, engine, effort=toolkit.options.preset),
        ChooseFirst(toolkit, f"choose.{engine}", engine),
    ]


def _round_trip(toolkit: Toolkit) -> list[Step]:
    effort = toolkit.options.preset
    return [
        Propose(toolkit, "nmt", effort=effort),
        RoundTrip(toolkit, "nmt", effort),
        Propose(toolkit, "smt", effort=effort),
        RoundTrip(toolkit, "smt", effort),
        ChooseByRoundTrip(toolkit, "choose.round_trip"),
    ]


def _learned(toolkit: Toolkit) -> list[Step]:
    steps: list[Step] = [
        Propose(toolkit, "nmt", 4, retry=better_engine(toolkit) == "nmt"),
        Propose(toolkit, "smt"),
        Combine(toolkit, "smt", "nmt", 20),
        Rate(toolkit, "smt"),
    ]
    return [*steps, ChooseLearned(toolkit, "choose.default", better_engine(toolkit))]
