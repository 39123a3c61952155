"""weftLt's layers for PyTorch, and `optimize`, which puts them into a model. For inference only."""

from ._torch_layers import MLP, GatedMLP, Linear
from ._torch_optimize import Report, optimize

__all__ = ["MLP", "GatedMLP", "Linear", "Report", "optimize"]
