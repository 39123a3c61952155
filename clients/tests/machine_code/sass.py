"""Reads nvdisasm's listing of a kernel, and measures ways round its loops."""

import dataclasses
import re
import subprocess

_LINE = re.compile(r"^(\.L_x_\d+):|^\s+/\*[0-9a-f]{4,}\*/\s+(.*?) ?;", re.M)


@dataclasses.dataclass
class Kernel:
    name: str
    instructions: list[str]
    labels: dict[str, int]

    def successors(self, index):
        text = self.instructions[index]
        targets = []
        if re.search(r"\bBRX\b", text) or re.search(r"\bBRA\b", text):
            targets = [self.labels[label] for label in re.findall(r"\.L_x_\d+", text)]
        always_leaves = re.match(r"(BRA(\.U)? `|BRX|EXIT|RET)", text)
        return targets if always_leaves else [*targets, index + 1]

    def shortest_round(self, *needs):
        """The length of the shortest way round a loop that runs, for each (pattern, count) in turn,
        so many instructions that match. Every branch counts as free to go either way."""
        wanted = [pattern for pattern, count in needs for _ in range(count)]
        matches = {p: [bool(re.search(p, text)) for text in self.instructions] for p, _ in needs}
        steps = [matches[pattern] for pattern in wanted]
        following = [self.successors(index) for index in range(len(self.instructions))]
        starts = [index for index, matched in enumerate(steps[0]) if matched]
        lengths = [_round_from(start, following, steps) for start in starts]
        assert any(lengths), f"{self.name} has no loop with {needs}"
        return min(filter(None, lengths))


def _round_from(start, following, steps):
    """Searches by breadth. A state is the next instruction, and how many steps are done."""
    front = {(start, 0)}
    seen, length = set(front), 0
    while front:
        length += 1
        front = {
            (after, done + (done < len(steps) and steps[done][index]))
            for index, done in front
            for after in following[index]
            if after < len(following)
        } - seen
        if (start, len(steps)) in front:
            return length
        seen |= front
    return None


def demangled(text):
    plain = subprocess.run(["c++filt"], input=text, capture_output=True, text=True, check=True)
    return re.sub(r"weftlt::(cuda::)?", "", plain.stdout)


def kernels(listing):
    """By their template arguments, as in "Pairs, 256, Problem"."""
    found = {}
    for name, body in re.findall(r"^\.text\.(\S+):$(.*?)(?=^//-----|\Z)", listing, re.M | re.S):
        kernel = Kernel(re.findall(r"Kernel<([^>]*)>", demangled(name))[0], [], {})
        for label, instruction in _LINE.findall(body):
            if label:
                kernel.labels[label] = len(kernel.instructions)
            else:
                kernel.instructions.append(instruction)
        found[kernel.name] = kernel
    return found
