"""Under torch.compile, runs layers that adjoin in one weight and share their input as one matmul.

Importing this registers it. That takes seconds unless the compiler is loaded already.
"""

import ast
from typing import Any

import torch
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import CallFunctionVarArgs, register_graph_pattern
from torch.fx import Node, map_arg

from .._native import PANEL_ROWS

aten = torch.ops.aten
_LINEAR = torch.ops.weftlt.linear.no_grad


def _is_call(node: Any, *targets: Any) -> bool:
    return isinstance(node, Node) and node.target in targets


class _Layer:
    """A call whose codes, scales and zero points are slices."""

    def __init__(self, node: Node) -> None:
        arguments: Any = node.args
        self.node = node
        self.x, *self.parts, form, self.exact, self.bias, counts = arguments
        (*stack, self.rows, self.k), *self.format = ast.literal_eval(form)
        self.can_join = (
            not stack
            and counts is None
            and all(_is_call(part, aten.slice.Tensor) or not _size(part) for part in self.parts)
            and (self.bias is None or self.bias.op == "placeholder")
        )

    def _kind(self) -> tuple[Any, ...]:
        x = self.x
        while _is_call(x, aten.view.default, aten.reshape.default):
            x = x.args[0]
        shape = str(self.x.meta["val"].shape)  # to compare symbolic sizes would add a guard
        return x, shape, self.k, self.format, self.exact, self.bias is None

    def follows(self, other: "_Layer") -> bool:
        return (
            self.can_join
            and other.can_join
            and other.rows % PANEL_ROWS == 0
            and self._kind() == other._kind()
            and all(
                not _size(own) or own.args[:3] == (above.args[0], 0, above.args[3])
                for own, above in zip(self.parts, other.parts, strict=True)
            )
        )


def _size(part: Node) -> int:
    return len(part.meta["val"])


def _longest_run(node: Node) -> list[_Layer]:
    """The layers that can be joined with this one, by their rows."""
    run = [_Layer(node)]
    if not run[0].can_join:
        return run
    whole = run[0].parts[0].args[0]
    calls = (user for codes in whole.users for user in codes.users if user.target is _LINEAR)
    others = [_Layer(call) for call in calls]
    while below := [other for other in others if other.follows(run[-1])]:
        run.append(below[0])
    while above := [other for other in others if run[0].follows(other)]:
        run.insert(0, above[0])
    return run


@register_graph_pattern(
    CallFunctionVarArgs(_LINEAR),
    extra_check=lambda match: len(_longest_run(match.output_node())) > 1,
    pass_dict=pass_patterns[1],
)
def _join(match: Any, *_: Any) -> None:
    graph, run = match.graph, _longest_run(match.output_node())
    earliest = min(run, key=lambda layer: layer.node)

    def call(function: Any, *arguments: Any, **options: Any) -> Any:
        node = graph.call_function(function, arguments, options)
        with earliest.node.meta["val"].fake_mode:
            node.meta["val"] = function(*map_arg(arguments, lambda n: n.meta["val"]), **options)
        return node

    with graph.inserting_before(earliest.node):
        parts = [
            call(aten.slice.Tensor, *first.args[:3], last.args[3]) if _size(own) else own
            for own, first, last in zip(earliest.parts, run[0].parts, run[-1].parts, strict=True)
        ]
        form = repr(((sum(layer.rows for layer in run), earliest.k), *earliest.format))
        bias = earliest.bias and call(aten.cat.default, [layer.bias for layer in run])
        y, row = call(_LINEAR, earliest.x, *parts, form, earliest.exact, bias, None), 0
        for layer in run:
            own = call(aten.slice.Tensor, y, -1, row, row + layer.rows)
            own = call(aten.clone.default, own, memory_format=torch.contiguous_format)
            layer.node.replace_all_uses_with(own)
            row += layer.rows
    for layer in run:
        graph.erase_node(layer.node)
