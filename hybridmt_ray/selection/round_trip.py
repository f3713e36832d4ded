"""The round-trip rule of Ehara and Oka: SMT wins where its round trip beats NMT's by a bonus."""

from collections.abc import Sequence

from hybridmt_ray.selection.slate import Entry, Slate

BONUSES = tuple(step / 20 for step in range(-20, 21))
"""Those tried on dev. At either end the rule is one engine alone."""


def nmt_cannot_lose(slate: Slate, bonus: float) -> bool:
    """True where no SMT round trip could win, so that SMT need not run."""
    nmt = slate.first_choice("nmt")
    return not nmt.flags and nmt.measures["nmt.round_trip"] + bonus >= 1


def pick(slates: Sequence[Slate], bonus: float) -> list[Entry]:
    """The rule's choice for each slate, except that a clean candidate beats a flagged one."""
    picks = []
    for slate in slates:
        smt, nmt = slate.first_choice("smt"), slate.first_choice("nmt")
        smt_wins = smt.measures["smt.round_trip"] > nmt.measures["nmt.round_trip"] + bonus
        if bool(smt.flags) != bool(nmt.flags):
            smt_wins = not smt.flags
        picks.append(smt if smt_wins else nmt)
    return picks
