import json
import os
from dataclasses import replace

import pytest
import torch

from hybridmt_ray.nmt.vocabulary import Vocabulary
from hybridmt_ray.text.subwords import learn_subwords
from tests.nmt import toy

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Read when Triton is first imported.


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def subwords():
    """A SentencePiece model of each language."""
    pairs = toy.sentences(200, 0)
    return [
        learn_subwords([(pair[side], lang) for pair in pairs], 200)
        for side, lang in enumerate(toy.LANGS)
    ]


@pytest.fixture(scope="session")
def vocabulary():
    texts = [(text, "ja") for pair in toy.sentences(200, 0) for text in pair]
    return Vocabulary.around([learn_subwords(texts, 200)], [">>ja<<", ">>en<<"])


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a bilingual model. It is trained for epochs, so the machine's load is moot."""
    folder = tmp_path_factory.mktemp("nmt")
    torch.set_num_threads(1)
    settings = replace(toy.SETTINGS, epochs=16, batch_tokens=256)
    toy.train_here(toy.sentences(600, 0), toy.sentences(16, 1), folder, settings, 60)
    return folder


@pytest.fixture
def make_marian(tmp_path, subwords):
    """Saves a random model in a layout of OPUS-MT: swish, and a SentencePiece model per side."""
    import transformers

    def make(name="marian", tags=(), separate=False, langs=(None, None), **changes):
        folder = tmp_path / name
        folder.mkdir()
        both = Vocabulary.around(subwords, tags)
        sides = [both.source.pieces, both.target.pieces]
        if not separate:
            sides = [list(dict.fromkeys(sides[0] + sides[1]))] * 2
        for side, model, pieces in zip(("source", "target"), subwords, sides, strict=True):
            (folder / f"{side}.spm").write_bytes(model)
            ordered = [piece for piece in pieces if piece != "<pad>"]
            ordered.insert(2 if separate else len(ordered), "<pad>")
            numbers = {piece: token for token, piece in enumerate(ordered)}
            (folder / f"{side}.json").write_text(json.dumps(numbers))
        with pytest.warns(UserWarning, match="sacremoses"):
            tokenizer = transformers.MarianTokenizer(
                *(str(folder / name) for name in ("source.spm", "target.spm", "source.json")),
                target_vocab_file=str(folder / "target.json") if separate else None,
                separate_vocabs=separate,
                source_lang=langs[0],
                target_lang=langs[1],
            )
        config = {
            "vocab_size": len(sides[0]),
            "decoder_vocab_size": len(sides[1]),
            "share_encoder_decoder_embeddings": not separate,
            "d_model": 16,
            "activation_function": "swish",
            "scale_embedding": True,
            "init_std": 0.3,
            "pad_token_id": numbers["<pad>"],
            "decoder_start_token_id": numbers["<pad>"],
        }
        for stack in ("encoder", "decoder"):
            config |= {f"{stack}_layers": 2, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 32}
        torch.manual_seed(0)
        model = transformers.MarianMTModel(transformers.MarianConfig(**config | changes)).eval()
        model.final_logits_bias.normal_()
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder, model, tokenizer

    return make
