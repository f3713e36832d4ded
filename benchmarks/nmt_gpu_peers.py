"""What benchmarks.nmt_gpu times our search against, on the same weights."""

from dataclasses import replace

import torch
import transformers

from hybridmt_ray.nmt.bert import Bert
from hybridmt_ray.nmt.devices import in_batches, padded
from hybridmt_ray.nmt.fusion import Fusion, Reader
from hybridmt_ray.nmt.marian import THEIR_PARTS
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.stored import Pinned
from hybridmt_ray.nmt.transformer import Transformer

MBERT = {"vocab_size": 119_547}
TOY_BERT = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "intermediate_size": 16,
}


def for_transformers(network):
    """The same weights for ``transformers.generate``. mBART is its pre-norm translator."""
    shape, ours = network.model.shape, network.model.state_dict()
    sizes = {"attention_heads": shape.heads, "ffn_dim": shape.feed_forward}
    config = transformers.MBartConfig(
        vocab_size=shape.target_pieces, d_model=shape.width, activation_function=shape.activation,
        encoder_layers=shape.encoder_layers, decoder_layers=shape.decoder_layers,
        scale_embedding=True, max_position_embeddings=510, forced_eos_token_id=None,
        eos_token_id=network.vocabulary.target.end, pad_token_id=network.vocabulary.start,
        decoder_start_token_id=network.vocabulary.start,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )  # fmt: skip
    model = transformers.MBartForConditionalGeneration(config).eval().requires_grad_(False)
    model.model.shared.weight.copy_(ours["target_embedding"])
    model.final_logits_bias[0].copy_(ours["output_bias"])
    for side in ("encoder", "decoder"):
        stack = getattr(model.model, side)
        stack.layernorm_embedding = torch.nn.Identity()
        stack.embed_positions.weight[2:].copy_(network.model.positions[:510])
        stack.layer_norm.load_state_dict(getattr(network.model, f"{side}_norm").state_dict())
    for name, weight in ours.items():
        if "_layers." in name:
            side, layer, block, part, kind = name.replace("_layers", "").split(".")
            parts = THEIR_PARTS[f"{block}.{part}"]
            for theirs, piece in zip(parts, weight.chunk(len(parts)), strict=True):
                model.get_parameter(f"model.{side}.layers.{layer}.{theirs}.{kind}").copy_(piece)
    return model.to(network.model.device, network.model.dtype)


def generate(network, direction):
    model, vocabulary = for_transformers(network), network.vocabulary

    def translate(texts):
        sources = vocabulary.encode_sources(texts, direction.tag)

        def work(batch):
            tokens = padded([sources[index] for index in batch], model.device)
            written = model.generate(
                tokens.clamp(min=0), attention_mask=tokens >= 0, num_beams=4, early_stopping=True,
                length_penalty=direction.length_penalty,
                max_new_tokens=min(500, direction.steps(tokens.size(1))),
            )  # fmt: skip
            return [vocabulary.target.decode(row) for row in written.tolist()]

        return in_batches(work, list(map(len, sources)), 8192)

    return translate


def ctranslate(network, direction, model_folder, workers, tokens):
    import ctranslate2

    from hybridmt_ray.nmt.conversion import convert

    device, converted = network.model.device.type, model_folder.with_name("converted")
    if not converted.exists():
        convert(model_folder, converted, "float16" if device == "cuda" else "int8")
    translator = ctranslate2.Translator(str(converted), device, inter_threads=workers)
    read, written = network.vocabulary.source, network.vocabulary.target

    def translate(texts):
        sources = network.vocabulary.encode_sources(texts, direction.tag)
        results = translator.translate_batch(
            [[read.pieces[token] for token in source] for source in sources],
            beam_size=4, max_batch_size=tokens, batch_type="tokens",
            length_penalty=direction.length_penalty,
        )  # fmt: skip
        return [written.decode(map(written.numbers.get, each.hypotheses[0])) for each in results]

    return translate


def fused_with_random_bert(network, sizes):
    """The same model with all the work of BERT fusion added, and so the same translations.

    The attention to BERT has zero outputs, and the branch that it is averaged with is doubled. The
    encoder has random weights, and reads our own subwords.
    """
    plain, config = network.model, transformers.BertConfig(**sizes)
    model = Transformer(replace(plain.shape, bert_width=config.hidden_size)).eval()
    weights = model.state_dict() | plain.state_dict()
    for name, weight in weights.items():
        block = "self_attention" if name.startswith("encoder") else "cross_attention"
        factor = 0 if "bert_attention.output" in name else 2 if f"{block}.output" in name else 1
        weights[name] = weight * factor
    model.load_state_dict(weights)

    class RandomBert(Bert):
        def windows(self, texts):
            return [[[0, *tokens[:510]]] for tokens in network.vocabulary.source.encode(texts)]

    reader = Reader(Fusion(Pinned("random", ""), {}), plain.device)
    reader.bert = RandomBert(reader.bert.pinned, plain.device)
    reader.bert.config = reader.bert.tokenizer = config  # Of a tokenizer, only its padding is used.
    reader.bert.model = transformers.BertModel(config).eval().to(plain.device, plain.dtype)
    fused = Network(model.to(plain.device, plain.dtype), network.vocabulary, reader)
    fused.kernels = network.kernels
    return fused
