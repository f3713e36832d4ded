"""Turn a Hugging Face Marian model into our Transformer."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hybridmt_ray.nmt.shape import Activation, Shape
from hybridmt_ray.nmt.transformer import Transformer
from hybridmt_ray.nmt.vocabulary import Side, Vocabulary

_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "swish": "swish",
    "silu": "swish",
    "gelu": "gelu",
}
THEIR_PARTS = {
    "self_attention.norm": ["self_attn_layer_norm"],
    "self_attention.query_key_value": [f"self_attn.{part}_proj" for part in "qkv"],
    "self_attention.output": ["self_attn.out_proj"],
    "feed_forward.norm": ["final_layer_norm"],
    "feed_forward.expand": ["fc1"],
    "feed_forward.output": ["fc2"],
    "cross_attention.norm": ["encoder_attn_layer_norm"],
    "cross_attention.query": ["encoder_attn.q_proj"],
    "cross_attention.key_value": [f"encoder_attn.{part}_proj" for part in "kv"],
    "cross_attention.output": ["encoder_attn.out_proj"],
}
"""For each part of our layers, those of a transformers layer that it joins."""


def fits(model: Any) -> bool:
    """Whether our Transformer can hold this model. It holds every layout that OPUS-MT uses."""
    config = model.config
    return (
        config.model_type == "marian"
        and config.activation_function in _ACTIVATIONS
        and config.encoder_attention_heads == config.decoder_attention_heads
        and config.encoder_ffn_dim == config.decoder_ffn_dim
        and torch.equal(model.lm_head.weight, model.model.decoder.embed_tokens.weight)
    )


def vocabulary_of(model: Any, tokenizer: Any) -> Vocabulary:
    def side(subwords: str, numbers: dict[str, int], size: int) -> Side:
        pieces = {token: piece for piece, token in numbers.items()}
        listed = [pieces.get(token, f">>unused{token}<<") for token in range(size)]
        return Side(Path(subwords).read_bytes(), listed)

    written = tokenizer.target_encoder if tokenizer.separate_vocabs else tokenizer.encoder
    encoder, decoder = model.model.encoder, model.model.decoder
    return Vocabulary(
        side(tokenizer.spm_files[0], tokenizer.encoder, len(encoder.embed_tokens.weight)),
        side(tokenizer.spm_files[1], written, len(decoder.embed_tokens.weight)),
        model.config.decoder_start_token_id,
    )


def transformer_of(model: Any) -> Transformer:
    config, theirs = model.config, model.state_dict()
    source_table = theirs["model.encoder.embed_tokens.weight"]
    target_table = theirs["model.decoder.embed_tokens.weight"]
    shape = Shape(
        source_pieces=len(source_table),
        target_pieces=len(target_table),
        width=config.d_model,
        heads=config.encoder_attention_heads,
        feed_forward=config.encoder_ffn_dim,
        encoder_layers=config.encoder_layers,
        decoder_layers=config.decoder_layers,
        activation=_ACTIVATIONS[config.activation_function],
        pre_norm=False,
        shared_embeddings=torch.equal(source_table, target_table),
        scale_embeddings=config.scale_embedding,
    )
    ours: dict[str, Tensor] = {
        "target_embedding": target_table,
        "output_bias": theirs["final_logits_bias"][0],
    }
    if not shape.shared_embeddings:
        ours["source_embedding"] = source_table
    transformer = Transformer(shape)
    for name in transformer.state_dict().keys() - ours.keys():
        stack, layer, block, part, kind = name.split(".")
        prefix = f"model.{stack.removesuffix('_layers')}.layers.{layer}"
        ours[name] = torch.cat(
            [theirs[f"{prefix}.{old}.{kind}"] for old in THEIR_PARTS[f"{block}.{part}"]]
        )
    transformer.load_state_dict(ours)
    return transformer.eval()
