"""DINOv2 on a CPU: its blocks as an int8 graph for ONNX Runtime, which needs no torch."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from maskwright.threads import thread_count

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when ONNX Runtime is imported

import onnx
import onnxruntime

HEAD_WIDTH = 64
FUSED = "com.microsoft"  # the domain of ONNX Runtime's fused operators
Weights = Mapping[str, np.ndarray]


class _Graph:
    """An ONNX graph under construction. Each method adds nodes and returns its output's name."""

    def __init__(self, weights: Weights):
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if isinstance(value, np.ndarray):
                name = f"constant{len(self.constants)}"
                self.constants.append(onnx.numpy_helper.from_array(value, name))
                value = name
            names.append(value)
        output = f"node{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def norm(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", x, *self.layer(name), epsilon=1e-6)

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """Weights are rounded per output channel, and inputs per call."""
        # 7 bits, because sums of 8-bit products saturate on x86 processors that lack VNNI.
        scale = np.abs(weight).max(axis=1).clip(1e-12) / 63
        rounded = np.rint(weight / scale[:, None]).astype(np.int8).T
        return self.add("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain=FUSED)

    def scaled_layer(self, name: str, layer_scale: str) -> tuple[np.ndarray, np.ndarray]:
        weight, bias = self.layer(name)
        gamma = self.weights[f"{layer_scale}.gamma"]
        return weight * gamma[:, None], bias * gamma

    def block(self, x: str, name: str) -> str:
        normed = self.norm(x, f"{name}.norm1")
        weight, bias = self.layer(f"{name}.attn.qkv")
        thirds = zip(np.split(weight, 3), np.split(bias, 3), strict=True)
        qkv = [self.linear(normed, *third) for third in thirds]
        heads = weight.shape[1] // HEAD_WIDTH
        attended = self.add("MultiHeadAttention", *qkv, num_heads=heads, domain=FUSED)
        projection = self.scaled_layer(f"{name}.attn.proj", f"{name}.ls1")
        x = self.add("Add", x, self.linear(attended, *projection))

        hidden = self.linear(self.norm(x, f"{name}.norm2"), *self.layer(f"{name}.mlp.fc1"))
        hidden = self.add("Gelu", hidden, domain=FUSED)
        # A few tokens are a hundred times larger than the rest here, and would leave those
        # no int8 steps. So each token is brought to the same range first.
        peak = self.add("Max", self.add("ReduceMax", hidden, axes=[2]), np.ones(1, np.float32))
        weight, bias = self.scaled_layer(f"{name}.mlp.fc2", f"{name}.ls2")
        change = self.linear(self.add("Div", hidden, peak), weight, np.zeros_like(bias))
        return self.add("Add", x, self.add("Add", self.add("Mul", change, peak), bias))


def _model(weights: Weights, blocks: tuple[int, ...]) -> bytes:
    graph = _Graph(weights)
    weight, bias = graph.layer("patch_embed.proj")
    weight = weight.transpose(2, 3, 1, 0).reshape(-1, len(bias))
    x = graph.add("Add", graph.add("Add", graph.add("MatMul", "patches", weight), bias), "places")
    x = graph.add("Concat", weights["cls_token"], weights["reg_token"], x, axis=1)
    after = [x := graph.block(x, f"blocks.{index}") for index in range(max(blocks) + 1)]
    outputs = [graph.norm(after[index], "norm") for index in blocks]

    def tensors(names: list[str]) -> list[onnx.ValueInfoProto]:
        return [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in names]

    body = onnx.helper.make_graph(
        graph.nodes, "dinov2", tensors(["patches", "places"]), tensors(outputs), graph.constants
    )
    versions = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid(FUSED, 1)]
    return onnx.helper.make_model(body, opset_imports=versions, ir_version=8).SerializeToString()


def _resampling(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix of antialiased bicubic resampling."""
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    return np.asarray(identity.resize((old, new), Image.Resampling.BICUBIC))


class OnnxVit:
    """Maps normalised pixels (N, H, W, 3) to one (N, patches, width) array per block."""

    def __init__(self, weights: Weights, blocks: tuple[int, ...]):
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.enable_mem_pattern = False  # every crop has another shape
        # Idle threads must leave the cores to the CRF.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            _model(weights, blocks), options, providers=["CPUExecutionProvider"]
        )
        self._patch = weights["patch_embed.proj.weight"].shape[-1]
        side = round(weights["pos_embed"].shape[1] ** 0.5)
        self._places = weights["pos_embed"].reshape(side, side, -1)

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        # One photo at a time, since a batch would share its int8 ranges.
        return [np.stack(block) for block in zip(*map(self._run, pixels), strict=True)]

    def _run(self, pixels: np.ndarray) -> list[np.ndarray]:
        patch, side = self._patch, len(self._places)
        rows, columns = pixels.shape[0] // patch, pixels.shape[1] // patch
        patches = pixels.reshape(rows, patch, columns, patch, 3).swapaxes(1, 2)
        places = _resampling(side, rows) @ self._places.reshape(side, -1)
        places = _resampling(side, columns) @ places.reshape(rows, side, -1)
        count = rows * columns
        feed = {"patches": patches.reshape(1, count, -1), "places": places.reshape(1, count, -1)}
        return [tokens[0, -count:] for tokens in self._session.run(None, feed)]
