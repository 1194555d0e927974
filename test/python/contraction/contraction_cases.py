"""Contractions written as subscripts, with their linalg text and their result in NumPy."""

import re
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

import lowerdeck

DTYPES = {
    "f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64,
    "i8": np.int8, "i32": np.int32,
}  # fmt: skip


def terms(subscript):
    """`2*h+r` as {"h": 2, "r": 1}."""
    return {loop: int(by or 1) for by, loop in re.findall(r"(?:(\d+)\*)?([a-z])", subscript)}


@dataclass(frozen=True)
class Case:
    """`out += lhs * rhs`, then, with `bias`, a bias along the last dimension and a ReLU in f16."""

    subscripts: str
    sizes: dict = field(hash=False)
    element: str = "f16"
    accumulator: str = "f32"
    dynamic: bool = False
    bias: bool = False

    @property
    def operands(self):
        return [part.split() for part in re.split(",|->", self.subscripts)]

    def shape(self, operand):
        last = {loop: size - 1 for loop, size in self.sizes.items()}
        return [1 + sum(by * last[loop] for loop, by in terms(s).items()) for s in operand]

    def _type(self, operand, element):
        sizes = ["?" if self.dynamic else str(size) for size in self.shape(operand)]
        return f"tensor<{'x'.join(sizes)}x{element}>"

    def source(self):
        lhs, rhs, out = self.operands
        element, wide = self.element, self.accumulator
        a, b, c = self._type(lhs, element), self._type(rhs, element), self._type(out, wide)
        bias, narrow = self._type(out[-1:], wide), self._type(out, "f16")
        kind = "i" if wide[0] == "i" else "f"
        extend = "bitcast" if element == wide else "extsi" if kind == "i" else "extf"

        def maps(loops, operands):
            return ", ".join(
                f"affine_map<({', '.join(loops)}) -> ({', '.join(operand)})>"
                for operand in operands
            )

        def factor(name):
            return f"%{name}" if extend == "bitcast" else f"%wide_{name}"

        widen = "".join(
            f"%wide_{name} = arith.{extend} %{name} : {element} to {wide}\n"
            for name in ("xy" if extend != "bitcast" else "")
        )
        iterators = ", ".join('"parallel"' if n in out else '"reduction"' for n in self.sizes)
        product = f"""
          %sums = linalg.generic {{indexing_maps = [{maps(self.sizes, self.operands)}],
                                  iterator_types = [{iterators}]}}
              ins(%a, %b : {a}, {b}) outs(%c : {c}) {{
          ^bb0(%x: {element}, %y: {element}, %sum: {wide}):
            {widen}
            %term = arith.mul{kind} {factor("x")}, {factor("y")} : {wide}
            %next = arith.add{kind} %sum, %term : {wide}
            linalg.yield %next : {wide}
          }} -> {c}"""
        if not self.bias:
            return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{ {product}
              return %sums : {c} }}"""
        return f"""
        func.func @main(%a: {a}, %b: {b}, %c: {c}, %bias: {bias}, %into: {narrow}) -> {narrow} {{
          {product}
          %zero = arith.constant 0.0 : {wide}
          %result = linalg.generic {{indexing_maps = [{maps(out, [out, out[-1:], out])}],
                                    iterator_types = [{", ".join(['"parallel"'] * len(out))}]}}
              ins(%sums, %bias : {c}, {bias}) outs(%into : {narrow}) {{
          ^bb0(%sum: {wide}, %shift: {wide}, %unused: f16):
            %shifted = arith.addf %sum, %shift : {wide}
            %positive = arith.maximumf %shifted, %zero : {wide}
            %half = arith.truncf %positive : {wide} to f16
            linalg.yield %half : f16
          }} -> {narrow}
          return %result : {narrow}
        }}"""

    def compile(self, chip, schedule=""):
        return lowerdeck.compile(self.source(), chip, schedule=f"contraction{{{schedule}}}")

    def arguments(self, misaligned=False):
        """Small whole numbers, whose sums are exact in any order."""
        random = np.random.default_rng(0)
        lhs, rhs, out = self.operands
        kinds = [(lhs, self.element), (rhs, self.element), (out, self.accumulator)]
        kinds += [(out[-1:], self.accumulator), (out, "f16")] if self.bias else []
        arrays = []
        for operand, element in kinds:
            shape = self.shape(operand)
            flat = random.integers(-4, 5, np.prod(shape) + misaligned).astype(DTYPES[element])
            arrays.append(flat[int(misaligned) :].reshape(shape))
        return arrays

    def expected(self, arguments):
        views, labels = [], []
        for operand, array in zip(self.operands[:2], arguments, strict=False):
            array = array.astype(np.float64)
            strides = {}
            for subscript, stride in zip(operand, array.strides, strict=True):
                strides |= {loop: by * stride for loop, by in terms(subscript).items()}
            shape = [self.sizes[loop] for loop in strides]
            views.append(np.lib.stride_tricks.as_strided(array, shape, list(strides.values())))
            labels.append("".join(strides))
        formula = f"{','.join(labels)}->{''.join(self.operands[2])}"
        sums = np.einsum(formula, *views, optimize=True) + arguments[2]
        if self.bias:
            return np.maximum(sums + arguments[3], 0).astype(np.float16)
        return sums.astype(DTYPES[self.accumulator])


def matmul(m, n, k, subscripts="m k, k n -> m n", **options):
    return Case(subscripts, {"m": m, "n": n, "k": k}, **options)


CASES = {
    "whole-tiles": matmul(128, 128, 192),
    "linear": matmul(72, 136, 200, "m k, n k -> m n", bias=True),
    "transposed-bf16": matmul(80, 72, 100, "k m, k n -> m n", element="bf16"),
    "transposed-result": matmul(40, 56, 64, "m k, k n -> n m"),
    "odd": matmul(67, 45, 131, bias=True),
    "dynamic": matmul(70, 48, 72, dynamic=True),
    "heads": Case("s h d, t h d -> h s t", {"h": 3, "s": 40, "t": 24, "d": 32}),
    "convolution": Case(
        "n h+r w+s c, r s c f -> n h w f",
        {"n": 2, "h": 5, "w": 6, "f": 24, "r": 3, "s": 3, "c": 16},
    ),
    "channels-first-convolution": Case(
        "n c h+2*r w+s, f c r s -> n f h w",
        {"n": 3, "f": 9, "h": 3, "w": 8, "c": 5, "r": 2, "s": 2},
    ),
    "strided-convolution": Case(
        "n c 2*h+r 2*w+s, f c r s -> n f h w",
        {"n": 2, "f": 10, "h": 4, "w": 5, "c": 3, "r": 3, "s": 2},
    ),
    "f32": matmul(70, 36, 44, element="f32"),
    "thin-f32": matmul(3, 150, 70, "m k, n k -> m n", element="f32"),
    "f64": matmul(20, 30, 18, "k m, n k -> m n", element="f64", accumulator="f64"),
    "i8": matmul(33, 48, 80, element="i8", accumulator="i32"),
}
