"""Running a network's graphs: as int8 in ONNX Runtime on a CPU, and in torch anywhere else."""

import ctypes
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module

import numpy as np

from maskwright.models.cache import exported_graphs
from maskwright.models.devices import checked_device, default_device
from maskwright.models.weights import Folder, find_weights
from maskwright.threads import thread_count

Call = Callable[..., list[np.ndarray]]


@dataclass(frozen=True)
class Definition:
    """Where a network is defined.

    Attributes:
        model: The name of its weights.
        module: Has `graphs(weights file)`, which returns its `Graph`s by name. It imports torch.
        library: The package whose layers that module uses.
    """

    model: str
    module: str
    library: str


class Network:
    """A network's graphs, each started on first use. It is safe to call from several threads."""

    def __init__(self, definition: Definition, device: str, weights: Folder):
        if device != "cpu":
            checked_device(device)
        self.device, self._definition = device, definition
        self._file = find_weights(definition.model, weights)
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._abandon)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._starters: dict[str, Callable[[], Call]] = {}
        self._calls: dict[str, Call] = {}

    def run(self, graph: str, *inputs: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            if graph not in self._calls:
                self._starters = self._starters or self._load()
                self._calls[graph] = self._starters[graph]()
                del self._starters[graph]  # only now, as the start may be interrupted
        return self._calls[graph](*inputs)

    def _abandon(self) -> None:
        """Start anew in a forked child, and never free the parent's sessions, not even at exit.

        A session that is freed waits for its threads, and a child has none of them.
        """
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._calls))
        self._reset()

    def _load(self) -> dict[str, Callable[[], Call]]:
        module, library = self._definition.module, self._definition.library
        if self.device == "cpu":
            exports = exported_graphs(module, library, self._file)
            return {name: partial(_onnx_call, graph) for name, graph in exports.items()}
        graphs = import_module(module).graphs(self._file)
        return {name: partial(graph.on, self.device) for name, graph in graphs.items()}


def _onnx_call(graph: bytes) -> Call:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when ONNX Runtime is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.enable_mem_pattern = False  # every crop has another shape
    options.log_severity_level = 3
    # Idle threads must leave the cores to the other graphs and to the kernels.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


_network = cache(Network)


def load_network(definition: Definition, device: str | None, weights: Folder) -> Network:
    """Return the shared network for `device`, by default a GPU if there is one."""
    folder = os.fspath(weights) if weights else None
    return _network(definition, str(device or default_device()), folder)
