"""Exporting a network's graphs to ONNX, with int8 weights, as one zip file."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic

from maskwright.models.archive import write_archive
from maskwright.models.graph import Graph

OPSET = 20


def export(module: str, weights: str, target: str) -> None:
    """Write the graphs that `module` builds from `weights`. The file appears only when whole."""
    torch.onnx.register_custom_op_symbolic("aten::scaled_dot_product_attention", _attention, OPSET)
    draft = Path(target).with_suffix(".part")
    graphs = import_module(module).graphs(Path(weights))
    with TemporaryDirectory() as scratch:
        write_archive(draft, {name: _onnx(graphs[name], Path(scratch, name)) for name in graphs})
    draft.replace(target)


def _onnx(graph: Graph, path: Path) -> bytes:
    examples, varying = [], {}
    for name, shape in graph.inputs.items():
        examples.append(torch.zeros([n[0] if isinstance(n, tuple) else n for n in shape]))
        varying[name] = {i: f"{name}{i}" for i, n in enumerate(shape) if isinstance(n, tuple)}
    torch.onnx.export(
        graph,
        tuple(examples),
        str(path),
        input_names=list(graph.inputs),
        dynamic_axes=varying,
        opset_version=OPSET,
        dynamo=False,  # tracing takes seconds, where the newer exporter takes minutes
    )
    if graph.int8:
        # The weights get 7 bits, as sums of 8-bit products saturate on x86 processors without VNNI.
        quantize_dynamic(
            path,
            path,
            ["MatMul"],
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    return path.read_bytes()


def _attention(g: Any, query: Any, key: Any, value: Any, *_: Any) -> Any:
    """Export attention as ONNX Runtime's fused operator, which never holds all the weights.

    Inputs are (batch, heads, tokens, width). Neither network masks them or changes their scale.
    """

    def numbers(*values: int) -> Any:
        return g.op("Constant", value_t=torch.tensor(values))

    def heads_as_batch(x: Any) -> Any:
        return g.op(
            "Reshape", x, g.op("Concat", numbers(-1), g.op("Shape", x, start_i=2), axis_i=0)
        )

    inputs = map(heads_as_batch, (query, key, value))
    output = g.op("com.microsoft::MultiHeadAttention", *inputs, num_heads_i=1)
    output.setType(query.type().with_sizes([None] * 3))
    shape = g.op("Concat", g.op("Shape", query, end_i=3), g.op("Shape", value, start_i=3), axis_i=0)
    return g.op("Reshape", output, shape).setType(query.type().with_sizes([None] * 4))
