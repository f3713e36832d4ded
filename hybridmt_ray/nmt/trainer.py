"""The training loop of one worker. With several, ``torch.distributed`` is already set up.

A checkpoint is a folder: the best model so far under ``best/``, ready for use, and beside it the
optimizer's buffers and the progress.
"""

import copy
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from time import monotonic, process_time
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, distributed

from hybridmt_ray.nmt.course import Course
from hybridmt_ray.nmt.devices import fast_dtype
from hybridmt_ray.nmt.feeding import Batch, Feed, Lesson
from hybridmt_ray.nmt.fusion import Reader
from hybridmt_ray.nmt.loss import loss_gradient
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.optimizer import Optimizer
from hybridmt_ray.nmt.packing import Packed, forced_states
from hybridmt_ray.nmt.transformer import Reading, Transformer
from hybridmt_ray.nmt.validation import Statistics, dev_statistics, length_limit
from hybridmt_ray.nmt.vocabulary import Vocabulary
from hybridmt_ray.scoring.corpus import bleu_from, bleu_statistics

BEST = "best"
PROGRESS = "progress.json"
_OPTIMIZER = "optimizer.safetensors"
_WARM_UP_UPDATES = 100
_WARM_UP_SHARE = 0.05
_DECAY_SHARE = 0.7
_FEWEST_EPOCHS = 2  # Before this, a dev score that stalls is no sign of overfitting.
_EPOCHS_TO_JOIN = 15  # Joined pairs are harder at first, and pay only in a long run.
_NOISE_BLEU = 2.0  # Below this, later weights are better whatever the score says.


@dataclass
class Progress:
    updates: int = 0
    epochs: float = 0.0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    """Of all workers together."""
    position: tuple[int, int] = (0, 0)
    """In the first worker's feed. The others resume from the same place in theirs."""
    validations: list[dict[str, Any]] = field(default_factory=list)
    best: int = 0
    """The validation whose weights are kept."""
    finished: bool = False

    @property
    def stale(self) -> int:
        """Validations since the best. A warm start first gets worse, so its own does not count."""
        scores = [sum(each["bleu"]) if each["updates"] else -1 for each in self.validations]
        return len(scores) - 1 - max(self.best, int(np.argmax(scores)))

    @classmethod
    def read(cls, checkpoint: Path) -> "Progress":
        return cls(**json.loads((checkpoint / PROGRESS).read_bytes()))


def rate_share(updates: int, done: float) -> float:
    """Of the peak learning rate, with this share of the training done."""
    warmth = max(updates / _WARM_UP_UPDATES, done / _WARM_UP_SHARE)
    return max(0.0, min(1.0, warmth, (1 - done) / _DECAY_SHARE))


class Trainer:
    def __init__(
        self,
        course: Course,
        device: torch.device,
        checkpoint: Path | None = None,
        statistics: Statistics = bleu_statistics,
        bert_cache: Path | None = None,
    ) -> None:
        self.course, self.recipe = course, course.recipe
        self.device, self.statistics = device, statistics
        joined = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if joined else 0
        self.workers = distributed.get_world_size() if joined else 1

        # A checkpoint keeps its own vocabulary and shape, even if the hardware has changed.
        self.vocabulary = Vocabulary.load(checkpoint / BEST) if checkpoint else course.vocabulary
        self.best = Transformer.load(checkpoint / BEST) if checkpoint else course.first_model()
        self.model = copy.deepcopy(self.best).to(device).train()
        self.model.dropout, self.model.drop_net = self.recipe.dropout, self.recipe.drop_net
        self.reader = Reader(course.fusion, device, bert_cache) if course.fusion else None
        self.optimizer = Optimizer(
            self.model, fast_dtype(device, training=True), self.recipe.weight_decay
        )
        self.progress = Progress.read(checkpoint) if checkpoint else Progress()
        if checkpoint:
            self.optimizer.restore(load_file(checkpoint / _OPTIMIZER))
        self.feed = Feed(
            course.train,
            self.vocabulary,
            self.recipe.batch_tokens,
            self.recipe.subword_sampling,
            self.recipe.seed,
            self.rank,
            self.workers,
        )
        self._logits = self._forced_logits
        if self.recipe.compile:
            self._logits = torch.compile(self._forced_logits, dynamic=False, mode="reduce-overhead")

    @property
    def done(self) -> float:
        """The share of the seconds or of the epochs that is used, whichever is further."""
        progress, recipe = self.progress, self.recipe
        return max(progress.seconds / recipe.seconds, progress.epochs / recipe.epochs)

    def _summed(self, values: Any) -> np.ndarray:
        """Over all workers."""
        if self.workers == 1:
            return np.asarray(values)
        total = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(total)
        return total.cpu().numpy()

    def _forced_logits(self, packed: Packed, reading: Reading | None) -> Tensor:
        return self.model.logits(forced_states(self.model, packed, reading).flatten(0, 1))

    def _learn(self, batch: Batch) -> None:
        packed, labels = batch.packed.to(self.device), batch.labels.to(self.device).flatten()
        reading = self.reader.read(batch.texts, self.model.dtype) if self.reader else None
        if self.recipe.r_drop:
            reading = Reading(*(torch.cat([part, part]) for part in reading)) if reading else None
            packed, labels = Packed(*(part.repeat(1, 2, 1) for part in packed)), labels.repeat(2)
        logits = self._logits(packed, reading)
        smoothing = self.recipe.label_smoothing
        logits.backward(loss_gradient(logits, labels, smoothing, self.recipe.r_drop))

    def run(self) -> Iterator[Progress]:
        """Train to the end, pausing after each validation so that a checkpoint can be saved."""
        progress, recipe = self.progress, self.recipe
        batches = self.feed.batches(*progress.position)
        clock, cpu_clock = monotonic(), process_time()
        if self.course.weights and not self.reader and not progress.validations:
            self._validate()  # So that fine-tuning can never leave a model worse on dev.
        while not progress.finished:
            due = min(1.0, (math.floor(self.done * recipe.validations) + 1) / recipe.validations)
            while self.done < due:
                progress.updates += 1
                torch.manual_seed(hash((recipe.seed, progress.updates, self.rank)) % (1 << 32))
                keeps_pace = progress.epochs > _EPOCHS_TO_JOIN * self.done
                self.feed.joining = recipe.joining * keeps_pace
                pairs = 0
                for _ in range(recipe.batches_per_update):
                    batch, progress.position = next(batches)
                    self._learn(batch)
                    pairs += sum(map(len, batch.texts))
                if self.workers > 1:
                    distributed.all_reduce(self.optimizer.gradient)
                rate = recipe.learning_rate * rate_share(progress.updates, self.done)
                self.optimizer.update(rate, progress.updates)

                # Summed, so that every worker decides alike when to validate and to stop.
                now, cpu_now = monotonic(), process_time()
                spent = self._summed([now - clock, cpu_now - cpu_clock, pairs]).tolist()
                clock, cpu_clock = now, cpu_now
                progress.seconds += spent[0] / self.workers
                progress.cpu_seconds += spent[1]
                progress.epochs += spent[2] / self.feed.pairs
            self._validate()
            overfits = progress.stale >= recipe.patience and progress.epochs >= _FEWEST_EPOCHS
            progress.finished = self.done >= 1 or overfits
            yield progress

    def _validate(self) -> None:
        """Translate dev with the averaged weights, and keep them if they are the best so far."""
        progress, optimizer = self.progress, self.optimizer
        optimizer.working.copy_(optimizer.average)
        network = Network(self.model.eval(), self.vocabulary, self.reader)
        bleu = []
        for direction, dev in zip(self.course.directions, self.course.dev, strict=True):
            own = slice(self.rank, None, self.workers)
            share = Lesson(dev.sources[own], dev.targets[own], dev.tag)
            # Until a model learns to stop, every sentence runs to the limit: keep that short.
            brief = replace(direction, length_limit=length_limit(self.vocabulary, dev))
            counts = dev_statistics(network, brief, share, self.statistics).sum(axis=1)
            bleu.append(float(bleu_from(self._summed(counts)).max()))
        progress.validations.append(
            {
                "updates": progress.updates,
                "epochs": progress.epochs,
                "seconds": progress.seconds,
                "bleu": bleu,
            }
        )
        record = sum(progress.validations[progress.best]["bleu"])
        if sum(bleu) >= record or record < _NOISE_BLEU * len(bleu):
            progress.best = len(progress.validations) - 1
            self.best.load_state_dict(optimizer.averaged())
        optimizer.working.copy_(optimizer.weights)
        self.model.train()

    def save(self, checkpoint: Path) -> None:
        (checkpoint / BEST).mkdir(parents=True)
        self.best.save(checkpoint / BEST)
        self.vocabulary.save(checkpoint / BEST)
        buffers = {name: buffer.cpu() for name, buffer in self.optimizer.state().items()}
        (checkpoint / _OPTIMIZER).write_bytes(save(buffers))
        (checkpoint / PROGRESS).write_text(json.dumps(asdict(self.progress)), "utf-8")
