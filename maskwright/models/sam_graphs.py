"""SAM 2.1 (hiera-tiny) as graphs, from the layers of `transformers`.

The library's model fixes one square size, through its position tables. Here those tables are a
graph of their own, so that one export serves pictures of any shape. A cell is 16×16 pixels.
"""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import interpolate, scaled_dot_product_attention
from transformers import Sam2VideoConfig, Sam2VideoMaskDecoderConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from maskwright.models.graph import Graph, normalised


def graphs(weights: Path) -> dict[str, Graph]:
    sam: Any = Sam2VideoModel(Sam2VideoConfig(attn_implementation="sdpa"))  # type: ignore[call-arg]
    # The decoder's attention is small, and stays unfused so that its two calls can be merged.
    sam.mask_decoder = type(sam.mask_decoder)(
        Sam2VideoMaskDecoderConfig(attn_implementation="eager")  # type: ignore[call-arg]
    )
    sam.load_state_dict(load_file(weights))
    sam.mask_decoder.dynamic_multimask_via_stability = False
    _rearrange(sam.requires_grad_(False))

    def grid(channels: int, scale: int = 1) -> list[Any]:
        return [1, channels, (4 * scale,), (6 * scale,)]

    cells, memories, prompts = (24,), (50,), (2,)
    inputs: dict[Any, dict[str, Any]] = {
        _constants: {},
        _positions: {"cells": [(4,), (6,), 2]},
        _encode: {"pixels": [1, (64,), (96,), 3], "positions": [1, (16,), (24,), 96]},
        _hint: {"logits": [prompts, *grid(1, 4)[1:]]},
        _decode: {
            "fine": grid(32, 4),
            "middle": grid(64, 2),
            "coarse": [prompts, *grid(256)[1:]],
            "positions": grid(256),
            "points": [prompts, (3,), 3],
        },
        _memorise: {"coarse": grid(256), "mask": grid(1, 16)},
        _recall: {
            "tokens": [1, cells, 256],
            "places": [cells, 2],
            "values": [1, memories, 64],
            "keys": [1, memories, 64],
            "key_places": [memories, 2],
        },
    }
    int8 = {_encode, _memorise, _recall}
    return {
        step.__name__.strip("_"): Graph(sam, step, shapes, step in int8)
        for step, shapes in inputs.items()
    }


def _rearrange(sam: Any) -> None:
    """Change the weights in two ways that save time, and leave every result the same.

    Each of the finer features passes two linear layers with 256 channels between them, which
    become one. And the channels that the rotary code pairs are moved into two halves.
    """
    decoder, neck = sam.mask_decoder, sam.vision_encoder.neck
    for first, second in ((neck.convs[3], decoder.conv_s0), (neck.convs[2], decoder.conv_s1)):
        weight = second.weight.flatten(1)
        first.bias.data = weight @ first.bias + second.bias
        first.weight.data = (weight @ first.weight.flatten(1))[..., None, None]
    for name, values in sam.memory_attention.named_parameters():
        if "q_proj" in name or "k_proj" in name:
            values.data = torch.cat([values[::2], values[1::2]])


def _constants(sam: Any) -> tuple[Tensor, ...]:
    """Return the embeddings of no memory, of no hint, and of a memory's and a pointer's age."""
    count = sam.config.max_object_pointers_in_encoder
    ages = torch.linspace(0, 1, count).to(sam.no_memory_embedding)
    return (
        sam.no_memory_embedding.reshape(1, -1, 1, 1),
        sam.prompt_encoder.no_mask_embed.weight.reshape(1, -1, 1, 1),
        sam.memory_temporal_positional_encoding.flatten(1).roll(1, 0),  # a marked view comes first
        sam.temporal_positional_encoding_projection_layer(get_1d_sine_pe(ages, sam.hidden_dim)),
    )


def _positions(sam: Any, cells: Tensor) -> tuple[Tensor, ...]:
    """From the cells' centres, (h, w, 2) from 0 to 1, make the position table of each step."""
    height, width = cells.shape[:2]
    hiera = sam.vision_encoder.backbone
    # Bicubic enlarging is linear and separable, and far quicker as two products.
    eye = torch.eye(7).to(cells)[None, None]
    down, across = (interpolate(eye, (4 * n, 7), mode="bicubic")[0, 0] for n in (height, width))
    background = down @ hiera.pos_embed @ across.T
    windows = hiera.pos_embed_window.repeat(1, 1, height // 2, width // 2)
    everywhere = torch.ones_like(cells[None, ..., 0], dtype=torch.bool)
    sines = [
        encoding((1, 1, height, width), cells.device, cells.dtype, everywhere)[0].flatten(1).T
        for encoding in (
            sam.vision_encoder.neck.position_encoding,
            sam.memory_encoder.position_encoding,
        )
    ]
    decoder = sam.shared_image_embedding(cells).permute(2, 0, 1)[None]
    return (background + windows).permute(0, 2, 3, 1), decoder, 0.1 * sines[0], sines[1]


def _encode(sam: Any, pixels: Tensor, positions: Tensor) -> tuple[Tensor, ...]:
    """Return the picture's features at a quarter, an eighth and a sixteenth of its side."""
    hiera, stages = sam.vision_encoder.backbone, []
    tokens = hiera.patch_embed(normalised(pixels)) + positions
    for index, block in enumerate(hiera.blocks):
        tokens = block(tokens)
        if index in hiera.stage_ends:
            stages.append(tokens)
    _, coarse, middle, fine = sam.vision_encoder.neck(stages)[0]
    return fine, middle, coarse


def _hint(sam: Any, logits: Tensor) -> tuple[Tensor]:
    """Embed coarse masks, to be added to the coarse features."""
    return (sam.prompt_encoder.mask_embed(logits),)


def _decode(
    sam: Any, fine: Tensor, middle: Tensor, coarse: Tensor, positions: Tensor, points: Tensor
) -> tuple[Tensor, ...]:
    """Return four masks per prompt, their predicted IoUs and pointers, and its presence logit.

    A point is (x, y, label), with x and y from 0 to 1.
    """
    encoder, labels = sam.prompt_encoder, points[..., 2].long()
    kinds = torch.cat([encoder.not_a_point_embed.weight, encoder.point_embed.weight])
    places = encoder.shared_embedding(points[..., :2]) * (labels >= 0)[..., None]
    sparse = (places + kinds[labels + 1])[:, None]
    # The decoder gives either the single mask or the three others. The export computes it once.
    nothing = coarse.new_zeros(1)
    single, several = (
        sam.mask_decoder(coarse, positions, sparse, nothing, multiple, [fine, middle])
        for multiple in (False, True)
    )
    logits, ious, tokens = (torch.cat([single[i], several[i]], 2)[:, 0] for i in range(3))
    return logits, ious, sam.object_pointer_proj(tokens), single[3].flatten()


def _memorise(sam: Any, coarse: Tensor, mask: Tensor) -> tuple[Tensor]:
    """Return the (cells, 64) memory of a picture and its soft mask."""
    scale, bias = sam.config.sigmoid_scale_for_mem_enc, sam.config.sigmoid_bias_for_mem_enc
    return (sam.memory_encoder(coarse, mask * scale + bias)[0][0].flatten(1).T,)


def _recall(
    sam: Any, tokens: Tensor, places: Tensor, values: Tensor, keys: Tensor, key_places: Tensor
) -> tuple[Tensor]:
    """Condition a picture's tokens on memories.

    This is the library's memory attention, with two differences that leave its result the same.
    Every memory token brings its own place, so views may differ in shape and leave cells out.
    And the values are averaged before they are projected, which takes a quarter of the work.
    """
    own, theirs = _angles(places), _angles(key_places)
    for layer in sam.memory_attention.layers:
        inner, cross = layer.self_attn, layer.cross_attn_image
        normed = layer.layer_norm1(tokens)
        query, key = (_rotated(part, normed, own) for part in (inner.q_proj, inner.k_proj))
        tokens = tokens + inner.o_proj(_attend(query, key, inner.v_proj(normed)))
        query = _rotated(cross.q_proj, layer.layer_norm2(tokens), own)
        recalled = _attend(query, _rotated(cross.k_proj, keys, theirs), values)
        tokens = tokens + cross.o_proj(cross.v_proj(recalled))
        tokens = tokens + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(tokens))))
    return (sam.memory_attention.layer_norm(tokens),)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return scaled_dot_product_attention(query[:, None], key[:, None], value[:, None])[:, 0]


def _angles(places: Tensor) -> tuple[Tensor, Tensor]:
    """The cosines and sines of the rotary position code: 64 frequencies along x, then along y."""
    angles = (places[..., None] * 1e4 ** -(torch.arange(64).to(places) / 64)).flatten(1)
    return angles.cos(), angles.sin()


def _rotated(layer: Any, tokens: Tensor, angles: tuple[Tensor, Tensor]) -> Tensor:
    """Project tokens, and turn each channel of the first half with its partner in the second."""
    even, odd = layer(tokens).split(128, 2)
    cos, sin = angles
    return torch.cat([even * cos - odd * sin, odd * cos + even * sin], 2)
