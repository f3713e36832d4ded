"""Beam search that writes every required text, no other digit, no loop and no blank.

A draft either writes freely or is part-way through a demand. Drafts that have paid for a costly
demand would lose to those that put it off, so the beam's places are given out under several
prices per token still owed, from none to very high. A draft may end only when it owes nothing,
and near the length limit it may write nothing else, so every sentence finishes.

The network and the choice of likely tokens run on the device; the rules run here, on text.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch

from hybridmt_ray.engine import Candidate
from hybridmt_ray.nmt.decoding import Begin
from hybridmt_ray.nmt.demands import Demand, Move, Speller, joins
from hybridmt_ray.nmt.search import barring
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.vocabulary import Pieces, Tokens
from hybridmt_ray.text.segment import Segment

_PRICES = (3.0, 6.0, 1.0, 3.0, 10.0, 1.5)
_FREE_CHOICES = 5
_DEAREST_TOKEN = 6.0
"""A demanded token costs at most this much in the final ranking. Every translation has to pay for
it, and a long one must not win by spreading that cost thinner."""
_FREE = -1
_OPEN_NUMBER = re.compile(r"\d[.,]?$")


class Draft(NamedTuple):
    """A translation in progress."""

    text: str
    """With its leading space, if the model wrote one."""
    tokens: tuple[int, ...]
    score: float
    forgiven: float
    left: tuple[int, ...]
    """How often each demand is yet to be started."""
    owed: int
    """The fewest tokens that meet all required demands."""
    demand: int = _FREE
    offset: int = 0
    """The demand being written, and how much of it is."""
    free_from: int = 0
    """Where in the text the last demand ended."""
    free_tokens: int = 0
    """How many tokens have been written since."""


Option = tuple[float, int, int, int, "Move | int"]
"""Score, tokens owed, the parent's slot, and a demand with its move or _FREE with a token."""


def _loops(tokens: tuple[int, ...], free_tokens: int, allowance: int) -> bool:
    """Whether the free tokens end in a repetition: thrice if it is short, and else twice."""
    for period in range(1, min(free_tokens // 2, 24) + 1):
        if tokens[-1] == tokens[-1 - period]:
            span = period * (max(allowance, 2 if period < 4 else 1))
            if span + period <= free_tokens and tokens[-span:] == tokens[-span - period : -period]:
                return True
    return False


def _repetitions(source: Tokens) -> int:
    """The most times in a row that the source itself says something."""
    most = 1
    for period in range(1, min(len(source) // 2, 24) + 1):
        run = 0
        for token, earlier in zip(source[period:], source, strict=False):
            run = run + 1 if token == earlier else 0
            if run >= most * period:
                most += 1
    return most


class _Sentence:
    """The search for one segment."""

    def __init__(
        self, source: Tokens, demands: list[Demand], side: Pieces, direction: Direction, beam: int
    ) -> None:
        self.demands, self.side, self.beam = demands, side, beam
        self.penalty = direction.length_penalty
        self.allowance = _repetitions(source)
        owed = sum(d.times * d.spelling.needed[0] for d in demands if d.required)
        self.limit = (
            direction.steps(len(source))
            + owed
            + max((len(d.target) for d in demands if not d.required), default=0)
        )
        self.drafts = [Draft("", (), 0.0, 0.0, tuple(d.times for d in demands), owed)]
        self.finished: list[Candidate] = []
        self.moves: list[tuple[int, int, Move]] = []

    def list_moves(self) -> None:
        """Note each draft's ways to begin or continue a demand, as (slot, demand, move)."""
        self.moves = moves = []
        for slot, draft in enumerate(self.drafts):
            if draft.demand != _FREE:
                onward = self.demands[draft.demand].spelling.moves[draft.offset]
                moves += [(slot, draft.demand, move) for move in onward]
                continue
            for index, left in enumerate(draft.left):
                if left:
                    moves += [(slot, index, move) for move in self.demands[index].spelling.moves[0]]

    def _options(
        self, gains: list[list[float]], tokens: list[Tokens], move_gains: list[float]
    ) -> list[Option]:
        options: list[Option] = []
        room = self.limit - len(self.drafts[0].tokens) - 2  # After this token and the end token.
        for slot, draft in enumerate(self.drafts):
            if draft.demand != _FREE:
                continue
            written = bool(draft.text.strip())
            # A draft that the model would end has said everything: it only pays what it owes.
            if draft.owed > room or (draft.owed and tokens[slot][0] == self.side.end and written):
                continue
            options += [
                (draft.score + gain, draft.owed, slot, _FREE, token)
                for gain, token in zip(gains[slot], tokens[slot], strict=True)
                if token != self.side.end or (written and not draft.owed)
            ]
        for (slot, index, move), gain in zip(self.moves, move_gains, strict=True):
            draft, demand = self.drafts[slot], self.demands[index]
            needed = demand.spelling.needed
            unpaid = needed[draft.offset] if demand.required or draft.offset else 0
            owed = draft.owed - unpaid + needed[move.offset]
            if owed <= room:
                options.append((draft.score + gain, owed, slot, index, move))
        return options

    def _spells_demand(self, draft: Draft, added: str) -> bool:
        """Whether free text would complete a demand, which only the demand's own moves may."""
        for demand, left in zip(self.demands, draft.left, strict=True):
            if demand.exact or (left and demand.required):
                start = len(draft.text) - len(demand.target) + 1
                text = draft.text + added
                found = text.find(demand.target, max(start, 0))
                if found >= 0 and not (
                    found and joins(text[found - 1]) and joins(demand.target[0])
                ):
                    after = text[found + len(demand.target) :][:1]
                    if not (after and joins(after) and joins(demand.target[-1])):
                        return True
        return False

    def _write_freely(self, draft: Draft, token: int, score: float) -> Draft | None:
        added, tokens = self.side.spellings[token], (*draft.tokens, token)
        if added == " " and draft.text.endswith(" "):
            return None
        if draft.free_from == len(draft.text) > 0 and joins(draft.text[-1]) and joins(added[0]):
            return None
        if _loops(tokens, draft.free_tokens + 1, self.allowance):
            return None
        if self._spells_demand(draft, added):
            return None
        return Draft(
            draft.text + added, tokens, score, draft.forgiven, draft.left, draft.owed,
            _FREE, 0, draft.free_from, draft.free_tokens + 1,
        )  # fmt: skip

    def _write_demand(self, draft: Draft, index: int, move: Move, score: float, owed: int) -> Draft:
        text, left, target = draft.text, draft.left, self.demands[index].target
        forgiven = draft.forgiven + max(0.0, draft.score - score - _DEAREST_TOKEN)
        if draft.demand == _FREE:
            left = (*left[:index], left[index] - 1, *left[index + 1 :])
            if text and (
                (joins(text[-1]) and joins(move.text[0]))
                or (move.text[0].isdigit() and _OPEN_NUMBER.search(text[-2:]))
            ):
                text += " "
        text += move.text
        tokens = (*draft.tokens, move.token)
        if move.offset < len(target):
            return Draft(text, tokens, score, forgiven, left, owed, index, move.offset)
        return Draft(text, tokens, score, forgiven, left, owed, free_from=len(text) - move.trail)

    def _finish(self, draft: Draft, score: float) -> None:
        length = len(draft.tokens) + 1
        self.finished.append(
            Candidate(draft.text.strip(), (score + draft.forgiven) / length**self.penalty)
        )

    def advance(
        self,
        gains: list[list[float]],
        tokens: list[Tokens],
        move_gains: list[float],
        ends: list[float],
    ) -> list[int]:
        """Replace the drafts by their best continuations. Returns the parent's slot of each."""
        options = self._options(gains, tokens, move_gains)
        rankings: dict[float, list[Option]] = {}
        taken: set[tuple[int, int, Move | int]] = set()
        seen: set[tuple[str, int, tuple[int, ...]]] = set()
        drafts: list[Draft] = []
        parents: list[int] = []
        for place in range(self.beam):
            price = _PRICES[place % len(_PRICES)]
            if price not in rankings:
                rankings[price] = sorted(options, key=lambda option: option[0] - price * option[1])
            ranking = rankings[price]
            while ranking and len(drafts) == place:
                score, owed, slot, index, step = ranking.pop()
                if (slot, index, step) in taken:
                    continue
                taken.add((slot, index, step))
                parent = self.drafts[slot]
                if isinstance(step, Move):
                    draft: Draft | None = self._write_demand(parent, index, step, score, owed)
                elif step == self.side.end:
                    self._finish(parent, score)
                    continue
                else:
                    draft = self._write_freely(parent, step, score)
                if draft and (draft.text, draft.offset, draft.left) not in seen:
                    seen.add((draft.text, draft.offset, draft.left))
                    drafts.append(draft)
                    parents.append(slot)
        if not drafts and not self.finished:
            for draft, gain in zip(self.drafts, ends, strict=False):
                if not draft.owed:
                    self._finish(draft, draft.score + gain)
        self.drafts = [] if self._settled(drafts) else drafts
        return parents[: len(self.drafts)]

    def _settled(self, drafts: list[Draft]) -> bool:
        """Whether enough have finished, and no draft looks like beating the best of them."""
        if not drafts or len(self.finished) < 2:
            return not drafts
        best = max(candidate.score for candidate in self.finished)
        length = len(drafts[0].tokens) + 1
        hope = max(draft.score + draft.forgiven - draft.owed for draft in drafts)
        return len(self.finished) >= 2 * self.beam or hope / length**self.penalty < best * (
            1 if len(self.finished) >= self.beam else 1.25
        )


def constrained_search(
    begin: Begin,
    speller: Speller,
    direction: Direction,
    batch: Sequence[tuple[Tokens, Segment]],
    beam: int,
) -> list[list[Candidate]]:
    """The finished translations of each (source, segment), best first."""
    side = speller.side
    sentences = [
        _Sentence(source, speller.demands(segment), side, direction, beam)
        for source, segment in batch
    ]
    steps = max(sentence.limit for sentence in sentences)
    decoding = begin([source for source, _ in batch], beam, steps)
    latest, device = decoding.start, decoding.start.device
    barred = None
    active = sentences
    while True:
        scores = decoding.advance(latest).log_softmax(-1)  # [B * K, V]
        if barred is None:
            barred = barring(scores, side.unwritable + speller.numeric)
        cells: list[int] = []
        for row, sentence in enumerate(active):
            sentence.list_moves()
            first = row * beam
            cells += [(first + slot) * len(barred) + move.token for slot, _, move in sentence.moves]
        move_gains = scores.view(-1)[torch.tensor(cells, dtype=torch.long, device=device)].tolist()
        ends = scores[:, side.end].tolist()
        gains, tokens = (part.tolist() for part in scores.add_(barred).topk(_FREE_CHOICES))

        parents, chosen, used = [], [], 0
        for row, sentence in enumerate(active):
            slots: list[int] = []
            if sentence.drafts:
                own = slice(row * beam, (row + 1) * beam)
                own_moves = move_gains[used : used + len(sentence.moves)]
                used += len(own_moves)
                slots = sentence.advance(gains[own], tokens[own], own_moves, ends[own])
            padding = [0] * (beam - len(slots))
            parents.append(slots + padding)
            chosen.append([draft.tokens[-1] for draft in sentence.drafts] + padding)
        going = [row for row, sentence in enumerate(active) if sentence.drafts]
        if not going:
            break
        decoding.follow(torch.tensor(parents, device=device))
        latest = torch.tensor(chosen, device=device)
        if len(going) <= 0.8 * len(active):
            rows = torch.tensor(going, device=device)
            decoding.keep(rows)
            latest = latest[rows]
            active = [active[row] for row in going]
    return [sorted(sentence.finished, key=lambda found: -found.score) for sentence in sentences]
