"""What the arith dialect computes, in NumPy. Integers are held signed."""

import operator

import ml_dtypes
import numpy as np

INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "index": np.int64}
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
DTYPES = {"i1": np.bool_, **INTEGERS, **FLOATS}


def byte_width(type_):
    return np.dtype(DTYPES[type_]).itemsize


def as_unsigned(data):
    return data.view(f"u{data.itemsize}")


def convert(data, dtype, signed):
    data = -data.astype(np.int8) if signed and data.dtype == bool else data
    return (data if signed else as_unsigned(data)).astype(dtype)


def _unsigned(function):
    return lambda a, b: function(as_unsigned(a), as_unsigned(b)).view(a.dtype)


def _divide_up(a, b):
    return a // b + (a % b != 0)


def _maximum(a, b):
    """Unlike NumPy's, it ranks the two zeros."""
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


BINARY = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": _unsigned(np.minimum),
    "maxui": _unsigned(np.maximum),
    "divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": _divide_up,
    "divui": _unsigned(np.floor_divide),
    "remui": _unsigned(np.remainder),
    "ceildivui": _unsigned(_divide_up),
    "shli": _unsigned(np.left_shift),
    "shrsi": np.right_shift,
    "shrui": _unsigned(np.right_shift),
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "maximumf": _maximum,
    "minimumf": lambda a, b: -_maximum(-a, -b),
}

_ORDERS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
PREDICATES = {
    "eq": operator.eq,
    "ne": operator.ne,
    **{f"s{name}": order for name, order in _ORDERS.items()},
    **{
        f"u{name}": lambda a, b, order=order: order(as_unsigned(a), as_unsigned(b))
        for name, order in _ORDERS.items()
    },
}
