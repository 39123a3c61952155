"""weftLt in PyTorch: `optimize` for a model, layers, and packed folders for `from_pretrained`."""

import importlib.metadata
import importlib.util

from ._layers import MLP, GatedMLP, Linear
from ._optimize import Report, optimize
from ._tensor import PackedTensor

__all__ = ["MLP", "GatedMLP", "Linear", "PackedTensor", "Report", "optimize"]

if (
    importlib.util.find_spec("transformers")
    and int(importlib.metadata.version("transformers").partition(".")[0]) >= 5
):
    from ._quantizer import WeftLtConfig

    __all__ += ["WeftLtConfig"]
