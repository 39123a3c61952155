"""The names under which pickles of version 1 hold a report and a model's `save_pretrained`."""

from .torch import Report

__all__ = ["Report"]


def _refuse_to_save(*args: object, **kwargs: object) -> None:
    raise RuntimeError(
        "from_pretrained could not rebuild this pickle's modules; optimize the original checkpoint"
    )
