"""Mixed-precision training on a CPU, which MMEngine's own wrapper refuses."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS


@OPTIM_WRAPPERS.register_module()
class CPUAmpOptimWrapper(OptimWrapper):
    """Run the forward pass in bfloat16 on a CPU that has instructions for it, else in float32."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        fast = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # old torch cannot tell
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16, enabled=fast):
            yield
