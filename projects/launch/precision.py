"""Mixed precision on a CPU, for both frameworks."""

import torch


def cpu_autocast() -> torch.autocast:
    """Compute in bfloat16 on a CPU that has instructions for it, and otherwise change nothing."""
    fast = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # old torch cannot tell
    return torch.autocast("cpu", torch.bfloat16, enabled=fast)
