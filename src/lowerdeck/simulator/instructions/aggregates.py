"""Constants, structs, vectors, and the instructions that only move values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from lowerdeck.simulator.instructions import floats, integers
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, family, rule
from lowerdeck.simulator.types import Numeric
from lowerdeck.simulator.values import (
    Array,
    Value,
    columns,
    from_bytes,
    map_leaves,
    spread,
    to_bytes,
    wrap,
    zero,
)

_FLOAT_REDUCTIONS = {
    "fmin": "minnum",
    "fmax": "maxnum",
    "fminimum": "minimum",
    "fmaximum": "maximum",
}


@rule("llvm.mlir.constant")
def _constant(op: Op) -> Compute:
    value = op.constant("value", op.result_type)
    return lambda: value


@rule("llvm.mlir.zero", "llvm.mlir.undef", "llvm.mlir.poison")
def _zero(op: Op) -> Compute:
    return lambda: zero(op.result_type)


@rule("llvm.intr.stepvector")
def _steps(op: Op) -> Compute:
    return lambda: wrap(np.arange(op.result.length or 1)[None], op.result)


@rule("llvm.freeze", "llvm.intr.expect", "llvm.intr.ssa.copy", "llvm.arithmetic.fence")
@rule("llvm.amdgcn.softwqm")
def _identity(_: Op) -> Compute:
    return lambda value, *_: value


@rule("asm")
def _empty_assembly(op: Op) -> Compute:
    """It hides its operands from the optimiser, and returns them."""
    if not op.has_result:
        return lambda *_: None
    if isinstance(op.result_type, Numeric):
        return lambda value, *_: value
    count = len(op.result_type.fields)
    return lambda *values: values[:count]


@rule("llvm.bitcast")
def _bitcast(op: Op) -> Compute:
    source, result = op.operand_types[0], op.result_type
    if isinstance(result, Numeric) and result.fills_dtype and op.operand().shape == result.shape:
        dtype = result.dtype
        return lambda value: value.view(dtype)
    return lambda value: from_bytes(to_bytes(value, source), result)


@rule("llvm.select")
def _select(_: Op) -> Compute:
    def select(condition: Array, if_true: Value, if_false: Value) -> Value:
        mask = condition.view(np.bool_)
        if mask.size == 1:
            return if_true if mask.item() else if_false

        def choose(a: Array, b: Array) -> Array:
            return np.where(mask if mask.ndim == a.ndim else mask[:, None], a, b)

        return map_leaves(choose, if_true, if_false)

    return select


@rule("llvm.extractvalue")
def _extract_field(op: Op) -> Compute:
    path = op.integers("position")
    return lambda aggregate: reduce(tuple.__getitem__, path, aggregate)


@rule("llvm.insertvalue")
def _insert_field(op: Op) -> Compute:
    path = op.integers("position")
    return lambda aggregate, value: _replaced(aggregate, path, value)


def _replaced(aggregate: Any, path: Sequence[int], value: Value) -> Value:
    index = path[0]
    field = _replaced(aggregate[index], path[1:], value) if len(path) > 1 else value
    return (*aggregate[:index], field, *aggregate[index + 1 :])


@rule("llvm.extractelement")
def _extract_element(_: Op) -> Compute:
    def extract(vector: Array, index: Array) -> Array:
        if len(index) == 1:
            return np.ascontiguousarray(vector[:, int(index[0]) % vector.shape[1]])
        return np.take_along_axis(vector, index.astype(int)[:, None] % vector.shape[1], 1)[:, 0]

    return extract


@rule("llvm.insertelement")
def _insert_element(_: Op) -> Compute:
    def insert(vector: Array, element: Array, index: Array) -> Array:
        if len(index) > 1:
            return np.where(index[:, None] == np.arange(vector.shape[1]), element[:, None], vector)
        result = spread(vector, max(len(vector), len(element))).copy()
        result[:, int(index[0]) % vector.shape[1]] = element
        return result

    return insert


@rule("llvm.shufflevector")
def _shuffle_vector(op: Op) -> Compute:
    mask = np.maximum(op.integers("mask"), 0)
    if mask.max() < (op.operand().length or 1):
        return lambda first, _: first.take(mask, axis=1)
    return lambda first, second: columns([first, second]).take(mask, axis=1)


@rule("llvm.intr.vector.interleave2")
def _interleave(_: Op) -> Compute:
    return lambda *pair: np.stack(np.broadcast_arrays(*pair), axis=2).reshape(
        -1, 2 * pair[0].shape[1]
    )


@rule("llvm.intr.vector.deinterleave2")
def _deinterleave(_: Op) -> Compute:
    return lambda vector: (vector[:, 0::2], vector[:, 1::2])


@family(r"llvm\.intr\.vector\.reduce\.\w+")
def _reduce_vector(op: Op) -> Compute:
    """From left to right, after the start value of a float sum or product."""
    name = op.name.rpartition(".")[2]
    if op.result.is_float:
        combine = floats.BINARY[_FLOAT_REDUCTIONS.get(name, name)]
    else:
        combine = integers.arithmetic(name, op.result)
    return lambda *values: reduce(combine, np.ascontiguousarray(columns(values).T))
