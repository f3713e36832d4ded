"""Which steps each engine, selector and preset runs, and in what order."""

from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Preset
from hybridmt_ray.steps.batch import Step
from hybridmt_ray.steps.choosing import ChooseByRoundTrip, ChooseFirst
from hybridmt_ray.steps.engines import Combine, Propose, Rate, RoundTrip
from hybridmt_ray.steps.ranking import ChooseLearned
from hybridmt_ray.steps.rows import Assemble, Prepare
from hybridmt_ray.steps.settling import SettleSure, SettleUnbeatable
from hybridmt_ray.steps.toolkit import Toolkit

DOUBTFUL_SHARE = {"smt": 0.05, "nmt": 0.2}
"""By the cascade's first engine: what the other can be given for a quarter more time."""


def recipe(toolkit: Toolkit) -> list[Step]:
    """The steps for the toolkit's options, or a `UserError` if the system cannot follow them."""
    options, engines = toolkit.options, toolkit.direction.engines
    way = " to ".join(toolkit.languages)
    if not engines or options.engine not in ("hybrid", *engines):
        remedy = f"Use --engine {engines[0]}" if engines else "Train it with --nmt-back-from"
        wanted = f"{options.engine} engine" if engines else "engine"
        raise UserError(f"This system has no {wanted} for {way}. {remedy}.")
    if options.engine != "hybrid":
        middle = _single(toolkit, options.engine, options.preset)
    elif options.selector == "round-trip":
        if not can_round_trip(toolkit):
            raise UserError(
                "The round-trip rule needs both engines in both directions, and this system "
                "lacks one. Use --selector learned."
            )
        middle = _round_trip(toolkit)
    elif len(engines) == 1:
        middle = _single(toolkit, engines[0], options.preset)
    else:
        middle = _learned(toolkit)
    return [Prepare(toolkit), *middle, Assemble(toolkit)]


def can_round_trip(toolkit: Toolkit) -> bool:
    return len(toolkit.direction.engines) == len(toolkit.opposite.engines) == 2


def better_engine(toolkit: Toolkit) -> str:
    """The engine with the higher BLEU on dev."""
    fitted = toolkit.direction.fitted
    return max(toolkit.direction.engines, key=lambda name: fitted[f"choose.{name}"]["dev_bleu"])


def ranker_name(preset: Preset) -> str:
    """The cascade gathers the same candidates as the default, so the two share a ranker."""
    return "choose.best" if preset == "best" else "choose.default"


def lost_on_dev(toolkit: Toolkit, name: str) -> bool:
    """Whether a learned step was fitted, and did not beat the better engine."""
    return toolkit.direction.fitted.get(name, {}).get("ranker", ()) is None


def _single(toolkit: Toolkit, engine: str, effort: Preset) -> list[Step]:
    return [
        Propose(toolkit, engine, effort=effort),
        ChooseFirst(toolkit, f"choose.{engine}", engine),
    ]


def _round_trip(toolkit: Toolkit) -> list[Step]:
    effort, rule = toolkit.options.preset, "choose.round_trip"
    return [
        Propose(toolkit, "nmt", effort=effort),
        RoundTrip(toolkit, "nmt", effort),
        SettleUnbeatable(toolkit, "settle.round_trip", "nmt", rule),
        Propose(toolkit, "smt", effort=effort),
        RoundTrip(toolkit, "smt", effort),
        ChooseByRoundTrip(toolkit, rule),
    ]


def _learned(toolkit: Toolkit) -> list[Step]:
    preset, better = toolkit.options.preset, better_engine(toolkit)
    name = ranker_name(preset)
    if lost_on_dev(toolkit, name):
        return _single(toolkit, better, "default")
    gather = {"fast": _cascade, "default": _blend, "best": _blend_and_rate}[preset]
    return [*gather(toolkit, better), ChooseLearned(toolkit, name, better)]


def _blend(toolkit: Toolkit, better: str) -> list[Step]:
    # SMT's search always keeps the constraints, so a weaker NMT need not try again.
    return [
        Propose(toolkit, "nmt", 4, only_guides=better != "nmt"),
        Propose(toolkit, "smt"),
        Combine(toolkit, "smt", "nmt", 10),
    ]


def _cascade(toolkit: Toolkit, better: str) -> list[Step]:
    nmt, smt, combine = _blend(toolkit, better)
    settle = SettleSure(toolkit, "settle.fast", better, DOUBTFUL_SHARE[better])
    return [smt, settle, nmt, combine] if better == "smt" else [nmt, settle, smt, combine]


def _blend_and_rate(toolkit: Toolkit, better: str) -> list[Step]:
    steps: list[Step] = [
        Propose(toolkit, "nmt", 4),
        Propose(toolkit, "smt", 10),
        Combine(toolkit, "smt", "nmt", 20),
        Rate(toolkit, "smt"),
        Rate(toolkit, "nmt"),
    ]
    return steps + [Rate(toolkit, "nmt", back=True)] * ("nmt" in toolkit.opposite.engines)
