"""One run of a program, described apart from the program, so that it can be made on several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowerdeck.errors import CommandLineError, UsageError
from lowerdeck.runtime import arguments as checks
from lowerdeck.runtime.comparison import Tolerance, compare
from lowerdeck.runtime.device import Device
from lowerdeck.runtime.elements import Element, element_of, get_element
from lowerdeck.runtime.program import Program
from lowerdeck.runtime.spec import Dim3, Parameter
from lowerdeck.runtime.tensor_map import TensorMapType
from lowerdeck.runtime.values import RANDOM, Array, aligned_empty, parse_value


@dataclass(frozen=True)
class Outcome:
    arrays: dict[str, Array]
    """Each array argument after the run, and each result as `result0`, `result1`..."""
    output_names: tuple[str, ...]
    """The results; or, if there are none, the arguments that may have been written."""

    @property
    def outputs(self) -> dict[str, Array]:
        return {name: self.arrays[name] for name in self.output_names}

    def select(self, texts: Sequence[str]) -> list[tuple[str, str]]:
        """Pairs each text with the array that its `NAME=` prefix names, or else the next output."""
        unnamed, selected = iter(self.output_names), []
        for text in texts:
            prefix, _, rest = text.partition("=")
            if rest and prefix in self.arrays:
                selected.append((prefix, rest))
            elif name := next(unnamed, None):
                selected.append((name, text))
            else:
                raise CommandLineError(
                    f"no output is left for {text[:60]!r}: the outputs are "
                    f"({', '.join(self.output_names)}), and NAME={text[:60]} picks any argument"
                )
        return selected

    def differences(self, expected: Sequence[str], tolerance: Tolerance) -> list[str]:
        """A line for each of the `expected` values that the run did not give."""
        lines = []
        for name, text in self.select(expected):
            actual = self.arrays[name]
            random = np.random.default_rng(0)
            value = parse_value(text, random, element_of(actual.dtype), actual.shape)
            if difference := compare(actual, value, tolerance):
                lines.append(f"output {name!r}: {difference}")
        return lines


@dataclass(frozen=True)
class Invocation:
    """A call of the host function `entry`, or else one launch of `kernel`."""

    entry: str = "main"
    kernel: str | None = None
    grid: Dim3 = (1, 1, 1)
    block: Dim3 = (1, 1, 1)
    cluster: Dim3 | None = None
    dynamic_shared_bytes: int = 0
    inputs: tuple[str, ...] = ()
    """The first arguments, as `values.parse_value` reads them. The rest are random."""
    seed: int = 0

    def parameters(self, program: Program) -> tuple[Parameter, ...]:
        if self.kernel is not None:
            return program.kernels[self.kernel].parameters
        if not program.functions:
            kernels = ", ".join(program.kernels) or "it has none"
            raise UsageError(
                f"the program has no host function {self.entry!r}; "
                f"launch one of its kernels ({kernels}) with --kernel, --grid and --block"
            )
        return program.functions[self.entry].parameters

    def arguments(self, program: Program) -> list[Any]:
        """New arrays with the same contents each time."""
        parameters = self.parameters(program)
        if len(self.inputs) > len(parameters):
            checks.check_count(self.kernel or self.entry, parameters, len(self.inputs))
        return [self._argument(index, parameter) for index, parameter in enumerate(parameters)]

    def run(self, program: Program, device: str | Device | None = None) -> Outcome:
        arguments, results = self.arguments(program), tuple[Any, ...]()
        if self.kernel is None:
            results = program.run(self.entry, *arguments, device=device)
        else:
            program.kernels[self.kernel].launch(
                *arguments,
                grid=self.grid,
                block=self.block,
                cluster=self.cluster,
                dynamic_shared_bytes=self.dynamic_shared_bytes,
                device=device,
            )
        given = [
            pair
            for pair in zip(self.parameters(program), arguments, strict=True)
            if checks.takes_array(pair[0])
        ]
        types = program.functions[self.entry].results if results else ()
        returned = {
            type_.name: _result_array(type_, result)
            for type_, result in zip(types, results, strict=True)
        }
        written = [parameter.name for parameter, _ in given if parameter.written]
        arrays = {parameter.name: array for parameter, array in given} | returned
        return Outcome(arrays, tuple(returned or written))

    def _argument(self, index: int, parameter: Parameter) -> Any:
        element, shape = _static_type(parameter)
        if index >= len(self.inputs) and shape is None:
            raise CommandLineError(
                f"argument {parameter.name!r} ({parameter.type}) has no static shape, so it needs "
                f"an input, such as --input {_example(parameter, element)}={RANDOM}"
            )
        text = self.inputs[index] if index < len(self.inputs) else RANDOM
        value = parse_value(text, np.random.default_rng([self.seed, index]), element, shape)
        if not checks.takes_array(parameter):
            return value.tolist()
        return _with_strides(value, parameter.strides) if parameter.strides else value


def _static_type(parameter: Parameter) -> tuple[Element | None, tuple[int, ...] | None]:
    if checks.is_tensor_map(parameter):
        return get_element(TensorMapType.parse(parameter.type).element), None
    if parameter.type.startswith("!llvm.ptr"):
        return None, None
    shape = tuple(size for size in parameter.shape if size is not None)
    is_static = shape == parameter.shape and not parameter.type.startswith("memref<*")
    return get_element(parameter.element), shape if is_static else None


def _example(parameter: Parameter, element: Element | None) -> str:
    sizes = [str(size or 64) for size in parameter.shape or [None]]
    return "x".join([*sizes, element.name if element else "f32"])


def _with_strides(array: Array, wanted: Sequence[int | None]) -> Array:
    """A copy of `array` that has the strides which a memref type fixes."""
    if len(wanted) != array.ndim or not array.size:
        return array
    strides = [stride or 0 for stride in wanted]

    def reach() -> int:
        return 1 + sum((size - 1) * abs(s) for size, s in zip(array.shape, strides, strict=True))

    for axis in reversed(range(array.ndim)):
        if wanted[axis] is None:
            strides[axis] = reach()
    storage = aligned_empty((reach(),), array.dtype)
    storage[...] = 0
    first = sum((1 - size) * min(s, 0) for size, s in zip(array.shape, strides, strict=True))
    byte_strides = [stride * array.itemsize for stride in strides]
    laid_out = np.lib.stride_tricks.as_strided(storage[first:], array.shape, byte_strides)
    laid_out[...] = array
    return laid_out


def _result_array(type_: Parameter, result: Any) -> Array:
    if isinstance(result, np.ndarray):
        return result
    element = get_element(type_.type)
    return np.asarray(result, (element.lanes[0] if element.lanes else element).dtype)
