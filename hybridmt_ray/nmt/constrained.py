"""Beam search that writes every required text, no other digit, no loop and no blank.

A draft either writes freely or is part-way through a demand. Drafts that have paid for a costly
demand would lose to those that put it off, so the beam's places are given out under several
prices per token still owed, from none to very high. A draft may end only when it owes nothing,
and near the length limit it may write nothing else, so every sentence finishes.

The network and the choice of likely tokens run on the device; the rules run here, on text.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hybridmt_ray.engine import Candidate
from hybridmt_ray.nmt.decoding import Begin
from hybridmt_ray.nmt.demands import Move, Speller
from hybridmt_ray.nmt.kernels import Kernels
from hybridmt_ray.nmt.search import barring
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.vocabulary import Tokens
from hybridmt_ray.text.locate import runs_together
from hybridmt_ray.text.segment import Segment

_PRICES = (3.0, 6.0, 1.0, 3.0, 10.0, 1.5)
_FREE_CHOICES = 5
_DEAREST_TOKEN = 6.0
"""A demanded token costs at most this much in the final ranking. Every translation has to pay for
it, and a long one must not win by spreading that cost thinner."""
_FREE = -1
_NEVER = float("-inf")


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


Option = tuple[float, int, int, "Move | int"]
"""Score, the parent's slot, and a demand with its move or _FREE with a token."""


class Ways(NamedTuple):
    """How a draft can begin or continue a demand."""

    tokens: Tokens
    moves: list[tuple[int, Move, int]]
    """For each of the tokens: the demand, the move, and the tokens owed afterwards."""


def _repetition(tokens: tuple[int, ...], free_tokens: int) -> tuple[int, ...]:
    """The repetition that the free tokens end in: three rounds if they are short, else two."""
    if tokens[-1] not in tokens[-free_tokens:-1]:
        return ()
    for period in range(1, free_tokens // 2 + 1):
        if tokens[-1] == tokens[-1 - period]:
            span = period * (2 if period < 4 else 1)
            if span + period <= free_tokens and tokens[-span:] == tokens[-span - period : -period]:
                return tokens[-span - period :]
    return ()


class _Sentence:
    """The search for one segment."""

    def __init__(
        self, source: Tokens, segment: Segment, speller: Speller, direction: Direction, beam: int
    ) -> None:
        self.demands = demands = speller.demands(segment)
        self.source, self.side, self.beam = segment.text, speller.side, beam
        self.penalty = direction.length_penalty
        owed = sum(d.times * d.spelling.needed[0] for d in demands if d.required)
        self.limit = (
            direction.steps(len(source))
            + owed
            + max((len(d.target) for d in demands if not d.required), default=0)
        )
        self.drafts = [Draft("", (), 0.0, 0.0, tuple(d.times for d in demands), owed)]
        self.finished: list[Candidate] = []
        self._ways: dict[tuple[int, int, tuple[int, ...]], Ways] = {}
        self._endings = set("".join(demand.target[-1] for demand in demands).casefold())

    def ways(self, draft: Draft) -> Ways:
        state = draft.demand, draft.offset, draft.left
        if state not in self._ways:
            begun = draft.demand != _FREE
            moves = []
            for index, demand in enumerate(self.demands):
                if index == draft.demand if begun else draft.left[index]:
                    needed = demand.spelling.needed
                    others = draft.owed - (needed[draft.offset] if demand.required or begun else 0)
                    onward = demand.spelling.moves[draft.offset]
                    moves += [(index, move, others + needed[move.offset]) for move in onward]
            self._ways[state] = Ways([move.token for _, move, _ in moves], moves)
        return self._ways[state]

    def _options(
        self, gains: list[list[float]], tokens: list[Tokens], move_gains: Iterator[float]
    ) -> dict[int, list[Option]]:
        """By the tokens that they leave owed, and with the best last."""
        options: dict[int, list[Option]] = defaultdict(list)
        end = self.side.end
        room = self.limit - len(self.drafts[0].tokens) - 2  # After this token and the end token.
        for slot, draft in enumerate(self.drafts):
            score = draft.score
            for (index, move, owed), gain in zip(self.ways(draft).moves, move_gains, strict=False):
                if owed <= room:
                    options[owed].append((score + gain, slot, index, move))
            if draft.demand != _FREE or draft.owed > room:
                continue
            written = bool(draft.text.strip())
            # A draft that the model would end has said everything: it only pays what it owes.
            if draft.owed and written and tokens[slot][gains[slot].index(max(gains[slot]))] == end:
                continue
            options[draft.owed] += [
                (score + gain, slot, _FREE, token)
                for gain, token in zip(gains[slot], tokens[slot], strict=True)
                if gain > _NEVER and (token != end or (written and not draft.owed))
            ]
        return {owed: sorted(alike) for owed, alike in options.items() if alike}

    def _may_add(self, text: str, added: str, left: tuple[int, ...], after_demand: bool) -> bool:
        """Free text may not run into a demand, nor spell one: only the demand's own moves may."""
        if (after_demand and runs_together(text, added)) or (added[0] == " " == text[-1:]):
            return False
        return self._endings.isdisjoint(added.casefold()) or not any(
            demand.is_completed(text, added)
            for demand, times in zip(self.demands, left, strict=True)
            if demand.exact or (times and demand.required)
        )

    def _write_freely(self, draft: Draft, token: int, score: float) -> Draft | None:
        added, tokens = self.side.spellings[token], (*draft.tokens, token)
        if not self._may_add(draft.text, added, draft.left, draft.free_from == len(draft.text)):
            return None
        repeated = _repetition(tokens, draft.free_tokens + 1)
        if repeated and self.side.decode(repeated) not in self.source:
            return None
        return Draft(
            draft.text + added, tokens, score, draft.forgiven, draft.left, draft.owed,
            _FREE, 0, draft.free_from, draft.free_tokens + 1,
        )  # fmt: skip

    def _write_demand(
        self, draft: Draft, index: int, move: Move, score: float, owed: int
    ) -> Draft | None:
        text, left = draft.text, draft.left
        if draft.demand == _FREE:
            if move.lead and not self._may_add(text, move.lead, left, draft.free_from == len(text)):
                return None
            left = (*left[:index], left[index] - 1, *left[index + 1 :])
            text += move.lead
            if runs_together(text, self.demands[index].target):
                text += " "
        text += move.text
        if move.trail and not self._may_add(text, move.trail, left, True):
            return None
        tokens = (*draft.tokens, move.token)
        forgiven = draft.forgiven + max(0.0, draft.score - score - _DEAREST_TOKEN)
        if move.offset < len(self.demands[index].target):
            return Draft(text, tokens, score, forgiven, left, owed, index, move.offset)
        return Draft(text + move.trail, tokens, score, forgiven, left, owed, free_from=len(text))

    def _finish(self, draft: Draft, score: float) -> None:
        length = len(draft.tokens) + 1
        self.finished.append(
            Candidate(draft.text.strip(), (score + draft.forgiven) / length**self.penalty)
        )

    def advance(
        self,
        gains: list[list[float]],
        tokens: list[Tokens],
        move_gains: Iterator[float],
        ends: list[float],
    ) -> list[int]:
        """Replace the drafts by their best continuations. Returns the parent's slot of each."""
        options = self._options(gains, tokens, move_gains)
        seen: set[tuple[str, int, tuple[int, ...]]] = set()
        drafts: list[Draft] = []
        parents: list[int] = []
        for place in range(self.beam):
            price = _PRICES[place % len(_PRICES)]
            while options and len(drafts) == place:
                _, owed = max([(each[-1][0] - price * n, n) for n, each in options.items()])
                score, slot, index, step = options[owed].pop()
                if not options[owed]:
                    del options[owed]
                parent = self.drafts[slot]
                if isinstance(step, Move):
                    draft = self._write_demand(parent, index, step, score, owed)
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
    kernels: Kernels,
) -> list[list[Candidate]]:
    """The finished translations of each (source, segment), best first."""
    side = speller.side
    sentences = [_Sentence(source, segment, speller, direction, beam) for source, segment in batch]
    steps = max(sentence.limit for sentence in sentences)
    decoding = begin([source for source, _ in batch], beam, steps)
    latest, device = decoding.start, decoding.start.device
    barred = None
    active = sentences
    while True:
        logits = decoding.advance(latest)  # [B * K, V]
        if barred is None:
            barred = barring(logits, side.unwritable + speller.numeric)
        best, likely = kernels.best_tokens(logits, barred, _FREE_CHOICES)
        normalisers = logits.gather(1, likely[:, :1])[:, 0].float() - best[:, 0].float()
        beams: list[int] = []
        demanded: Tokens = []
        for row, sentence in enumerate(active):
            for place, draft in enumerate(sentence.drafts, row * beam):
                onward = sentence.ways(draft).tokens
                beams += [place] * len(onward)
                demanded += onward
        cells = torch.from_numpy(np.array([beams, demanded], np.int64)).to(device)
        move_gains = iter((logits[cells[0], cells[1]] - normalisers[cells[0]]).tolist())
        ends = (logits[:, side.end] - normalisers).tolist()
        gains, tokens = best.tolist(), likely.tolist()

        parents, chosen = [], []
        for row, sentence in enumerate(active):
            slots: list[int] = []
            if sentence.drafts:
                own = slice(row * beam, (row + 1) * beam)
                slots = sentence.advance(gains[own], tokens[own], move_gains, ends[own])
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
