"""Counting the kernels and bytes in the text of a program that XLA has scheduled for a GPU."""

import collections
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_HEADER = re.compile(r"(ENTRY )?(%[\w.\-]+) \(.*\{$")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?(%[\w.\-]+) = (.*?) ([a-z][\w\-]*)\((.*?)\)(.*)")
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
_WORKSPACE = re.compile(r", [su]8\[\d+\](\{.*?\})?\)$")  # the last result of a library call
_COLLECTIVES = ("all-reduce", "all-gather", "all-to-all", "reduce-scatter", "collective-permute")
_FREE = (
    "parameter",
    "constant",
    "tuple",
    "get-tuple-element",
    "bitcast",
    "opt-barrier",
    "after-all",
)
_GATHERS = ("gather", "dynamic-slice", "dynamic-update-slice")


class Kernel(NamedTuple):
    kind: str
    bytes: int  # of its operands and results, but not of a library's workspace
    name: str


class _Instruction(NamedTuple):
    name: str
    shape: str
    opcode: str
    operands: list[str]
    attributes: str

    def computations(self, *keys: str) -> list[str]:
        found = re.findall(rf"\b(?:{'|'.join(keys)})=(\{{.*?\}}|%[\w.\-]+)", self.attributes)
        return re.findall(r"%[\w.\-]+", " ".join(found))

    @property
    def trips(self) -> int:
        """Of a loop. One whose length depends on the data counts once."""
        known = re.search(r'"known_trip_count":\{"n":"(\d+)"', self.attributes)
        return int(known[1]) if known else 1


class Program:
    def __init__(self, text: str) -> None:
        self._computations: dict[str, list[_Instruction]] = {}
        for line in text.splitlines():
            if header := _HEADER.match(line):
                current = self._computations[header[2]] = []
                if header[1]:
                    self._entry = header[2]
            elif found := _INSTRUCTION.match(line):
                name, shape, opcode, operands, attributes = found.groups()
                names = re.findall(r"%[\w.\-]+", operands)
                current.append(_Instruction(name, shape, opcode, names, attributes))

    def kernels(self) -> list[Kernel]:
        """Of one call. A loop's are repeated for each trip, and both branches count."""
        return list(self._kernels(self._entry))

    def kernels_of_a_trip(self, trips: int) -> list[Kernel]:
        """Of one trip through the program's only outermost loop of that length."""
        (loop,) = (i for i in self._computations[self._entry] if i.trips == trips)
        return list(self._kernels(*loop.computations("body")))

    def _kernels(self, computation: str) -> Iterator[Kernel]:
        instructions = self._computations[computation]
        shapes = {instruction.name: instruction.shape for instruction in instructions}
        for own in instructions:
            if own.opcode in ("while", "conditional", "call"):
                keys = "body", "to_apply", "branch_computations", "(?:true|false)_computation"
                for inner in own.computations(*keys):
                    yield from list(self._kernels(inner)) * own.trips
            elif own.opcode not in _FREE and not own.opcode.endswith("-done"):
                written = _bytes(_WORKSPACE.sub("", own.shape))
                read = [_bytes(shapes[name]) for name in own.operands]
                if "gather" in self._opcodes(own):  # it reads a batch, and not the whole data set
                    read = [min(size, written) for size in read]
                yield Kernel(self._kind(own), written + sum(read), own.name)

    def _kind(self, instruction: _Instruction) -> str:
        opcodes = self._opcodes(instruction)
        target = re.search(r'custom_call_target="(.*?)"', instruction.attributes)
        library = target[1].lower() if target else ""
        kinds = {
            "collective": any(opcode.startswith(_COLLECTIVES) for opcode in opcodes),
            "convolution": "conv" in library or "convolution" in opcodes,
            "product": "cublas" in library or "dot" in opcodes,
            "library call": target,
            "reduction": opcodes & {"reduce", "reduce-window"},
            "gather": opcodes.intersection(_GATHERS),
            "copy": opcodes - {"fusion", *_FREE} <= {"copy", "copy-start", "transpose", "convert"},
        }
        return next((kind for kind, applies in kinds.items() if applies), "element-wise")

    def _opcodes(self, instruction: _Instruction) -> set[str]:
        inner = (i for name in instruction.computations("calls") for i in self._computations[name])
        return {instruction.opcode}.union(*map(self._opcodes, inner))


def by_kind(kernels: list[Kernel]) -> dict[str, dict[str, int]]:
    totals = collections.defaultdict[str, dict[str, int]](lambda: {"kernels": 0, "bytes": 0})
    for kernel in sorted(kernels):
        totals[kernel.kind]["kernels"] += 1
        totals[kernel.kind]["bytes"] += kernel.bytes
    return dict(totals)


def _bytes(shape: str) -> int:
    return sum(
        int(bits or 8) * math.prod(map(int, filter(None, sides.split(",")))) // 8
        for bits, sides in _ARRAY.findall(shape)
    )
