"""A language pair that a Transformer learns in seconds, and small models around it."""

import random
import re

import torch

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.adaptation import adapt
from hybridmt_ray.nmt.course import WarmStart, plan_courses
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.shape import Shape
from hybridmt_ray.nmt.trainer import Trainer
from hybridmt_ray.nmt.training import train_courses, tune_penalties, tuning_sample
from hybridmt_ray.nmt.transformer import Transformer

LANGS = ("en", "ja")
THINGS = {
    "shaft": "軸",
    "gear": "歯車",
    "cover": "蓋",
    "spring": "ばね",
    "valve": "弁",
    "plate": "板",
}
VERBS = {"holds": "保持する", "turns": "回す", "pushes": "押す", "lifts": "上げる"}
BERT_WIDTH = 32
SETTINGS = NmtSettings(
    width=64, feed_forward=128, encoder_layers=1, decoder_layers=1, batch_tokens=512, dropout=0.0
)


def sentences(count, seed):
    draw = random.Random(seed)
    pairs = []
    for _ in range(count):
        (one, first), (other, second) = draw.sample(sorted(THINGS.items()), 2)
        verb, ending = draw.choice(sorted(VERBS.items()))
        number = draw.choice(["", str(draw.randrange(1, 10))])
        source = " ".join(f"the {one} {number} {verb} the {other}.".split())
        pairs.append((source, f"{first}{number}は{second}を{ending}。"))
    return pairs


def validating(course, times):
    return course._replace(recipe=course.recipe._replace(validations=times))


def save_bert(folder, texts, window=64, seed=0):
    """A tiny random BERT that knows each word and letter of the texts."""
    import transformers

    letters = sorted(set("".join(texts)) - {" "})
    words = sorted({word for text in texts for word in re.findall("[a-z]+", text)})
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = dict.fromkeys([*special, *words, *letters, *(f"##{letter}" for letter in letters)])
    tokenizer = transformers.BertTokenizer(
        vocab={piece: token for token, piece in enumerate(pieces)}, do_lower_case=False
    )
    config = transformers.BertConfig(
        vocab_size=len(pieces), hidden_size=BERT_WIDTH, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=32, max_position_embeddings=window,
    )  # fmt: skip
    torch.manual_seed(seed)
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def random_model(vocabulary, seed=0, **changes):
    """Untrained, with peaked and varied predictions and a fair chance of ending."""
    torch.manual_seed(seed)
    size = len(vocabulary.target.pieces)
    model = Transformer(Shape(size, size, 24, 2, 48, 2, 2, **changes)).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "layers" in name and weight.ndim == 2:
                weight.mul_(4)
        model.output_bias[vocabulary.target.end] = 3
    return model


def train_here(train, dev, folder, settings, minutes):
    """What `train_nmt` does, in this process: train, or fine-tune what ``folder`` holds."""

    def teach(course, checkpoint):
        trainer = Trainer(course, torch.device("cpu"))
        list(trainer.run())
        trainer.save(checkpoint)

    imported = WarmStart(folder) if (folder / stored.DIRECTIONS).exists() else None
    courses = plan_courses(train, dev, LANGS, settings, minutes, Hardware(), imported)
    summary = train_courses(courses, teach, folder)
    tune_penalties(folder, tuning_sample(dev, minutes), LANGS)
    adapt(folder, train, LANGS)
    return summary
