"""Beam search that stays on the device, and waits for the host only every few steps."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hybridmt_ray.nmt.candidates import Found
from hybridmt_ray.nmt.decoding import Begin
from hybridmt_ray.nmt.kernels import Kernels
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.vocabulary import Pieces, Tokens

_STEPS_BETWEEN_WAITS = 4
_NEVER = float("-inf")


def barring(logits: Tensor, tokens: Sequence[int]) -> Tensor:
    """A bias for rows of ``logits`` that rules these tokens out."""
    bias = torch.zeros_like(logits[0])
    bias[list(tokens)] = _NEVER
    return bias


def _take(sequences: Tensor, slots: Tensor) -> Tensor:
    """From [B, K, T], the sequences in ``slots``, [B, N]."""
    return sequences.gather(1, slots[:, :, None].expand(-1, -1, sequences.size(2)))


class _Beams:
    """The growing and the finished translations of the sentences still in the batch."""

    def __init__(self, limits: Tensor, steps: int, start: Tensor, end: int) -> None:
        (rows, beam), device = start.shape, start.device
        self.beam, self.end = beam, end
        self.limits = limits[:, None]
        self.sentences = torch.arange(rows, device=device)
        self.latest = start
        self.written = torch.full((rows, beam, steps), end, dtype=torch.int32, device=device)
        self.scores = torch.full((rows, beam), _NEVER, device=device)
        self.scores[:, 0] = 0
        self.finished = self.written.clone()
        self.finished_scores = torch.full_like(self.scores, _NEVER)
        self.done = torch.zeros((rows, 1), dtype=torch.bool, device=device)

    def extend(self, gains: Tensor, tokens: Tensor, length: int, penalty: float) -> Tensor:
        """Choose among each beam's best tokens, [B, K, N]. Returns each new beam's parent."""
        beam = self.beam
        totals, picks = (self.scores[:, :, None] + gains).flatten(1).topk(2 * beam)
        parents = picks // gains.size(2)
        tokens = tokens.flatten(1).gather(1, picks)
        written = _take(self.written, parents)  # [B, 2K, T]
        written[:, :, length - 1] = tokens
        ended = tokens == self.end

        at_limit = self.limits <= length
        closing = (ended[:, :beam] | at_limit) & ~self.done
        closed = (totals[:, :beam] / length**penalty).masked_fill(~closing, _NEVER)
        self.finished_scores, slots = torch.cat([self.finished_scores, closed], 1).topk(beam)
        self.finished = _take(torch.cat([self.finished, written[:, :beam]], 1), slots)
        self.done |= at_limit | (self.finished_scores[:, -1:] > _NEVER)

        self.scores, slots = totals.masked_fill(ended, _NEVER).topk(beam)
        self.written = _take(written, slots)
        self.latest = tokens.gather(1, slots)
        return parents.gather(1, slots)

    def keep(self, rows: Tensor) -> None:
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                setattr(self, name, value[rows])


def beam_search(
    begin: Begin,
    pieces: Pieces,
    direction: Direction,
    sources: Sequence[Tokens],
    beam: int,
    n: int,
    kernels: Kernels,
) -> list[Found]:
    """Up to ``n`` translations of each source. A sentence stops once ``beam`` have ended."""
    end = pieces.end
    limits = [direction.steps(len(source)) for source in sources]
    steps = max(limits)
    decoding = begin(sources, beam, steps)
    beams = _Beams(torch.tensor(limits).to(decoding.start), steps, decoding.start, end)
    results = torch.empty_like(beams.finished[:, :n])
    result_scores = torch.empty_like(beams.finished_scores[:, :n])

    for length in range(1, steps + 1):
        logits = decoding.advance(beams.latest)
        if length <= 2:
            barred = barring(logits, pieces.reserved if length == 1 else pieces.unwritable)
        gains, tokens = kernels.best_tokens(logits, barred, 2 * beam)
        shape = (-1, beam, 2 * beam)
        decoding.follow(
            beams.extend(gains.view(shape), tokens.view(shape), length, direction.length_penalty)
        )
        if length % _STEPS_BETWEEN_WAITS and length < steps:
            continue
        going = (~beams.done[:, 0]).nonzero()[:, 0]
        if len(going) <= 0.8 * len(beams.done):
            results[beams.sentences] = beams.finished[:, :n]
            result_scores[beams.sentences] = beams.finished_scores[:, :n]
            if not len(going):
                break
            beams.keep(going)
            decoding.keep(going)

    lengths = (results != end).sum(-1).tolist()
    return [
        [
            (tokens[:length].tolist(), score)
            for tokens, length, score in zip(*sentence, strict=True)
            if score > _NEVER
        ]
        for sentence in zip(results.cpu().numpy(), lengths, result_scores.tolist(), strict=True)
    ]
