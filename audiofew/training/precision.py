"""Selects the training precision for the accelerator."""

import torch


def select_precision(accelerator: str = "auto") -> str:
    """Return Lightning's name for half precision where it is faster, and for full elsewhere."""
    if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        major_version, _ = torch.cuda.get_device_capability()
        if major_version >= 8:
            return "bf16-mixed"
        return "16-mixed" if major_version == 7 else "32-true"
    has_cpu_bf16 = accelerator in ("auto", "cpu") and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if has_cpu_bf16 else "32-true"
