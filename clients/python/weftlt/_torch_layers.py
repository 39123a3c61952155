"""The names under which pickles of version 1 hold these classes."""

from .torch import MLP, GatedMLP, Linear

__all__ = ["MLP", "GatedMLP", "Linear"]
