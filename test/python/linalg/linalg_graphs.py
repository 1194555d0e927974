"""Writes a linalg function op by op, and computes with NumPy what it must return."""

from dataclasses import dataclass

import numpy as np

ELEMENTS = {np.dtype(t): n for t, n in [("f2", "f16"), ("f4", "f32"), ("f8", "f64"), ("i4", "i32")]}

UNARY = {"math.absf": np.abs, "math.tanh": np.tanh, "arith.negf": np.negative}
BINARY = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.maximumf": np.maximum,
}
REDUCTIONS = {
    "arith.addf": (np.sum, 0.5),
    "arith.maximumf": (np.max, -100.0),
    "arith.minnumf": (np.min, 100.0),
}


@dataclass(frozen=True)
class Tensor:
    name: str
    value: np.ndarray
    dynamic: bool

    @property
    def element(self):
        return ELEMENTS[self.value.dtype]

    @property
    def type(self):
        sizes = "".join(f"{'?' if self.dynamic else size}x" for size in self.value.shape)
        return f"tensor<{sizes}{self.element}>"

    @property
    def typed(self):
        return f"{self.name} : {self.type}"


def affine_map(rank, axes):
    loops = ", ".join(f"d{axis}" for axis in range(rank))
    return f"affine_map<({loops}) -> ({', '.join(f'd{axis}' for axis in axes)})>"


class Graph:
    def __init__(self, seed=0, dynamic=False):
        self.random = np.random.default_rng(seed)
        self.dynamic = dynamic
        self.inputs = []
        self.lines = []

    def input(self, *shape, dtype=np.float32):
        value = np.asarray(self.random.uniform(-1, 1, shape), dtype)
        self.inputs.append(Tensor(f"%arg{len(self.inputs)}", value, self.dynamic))
        return self.inputs[-1]

    def text(self, *results):
        arguments = ", ".join(tensor.typed for tensor in self.inputs)
        names = ", ".join(result.name for result in results)
        types = ", ".join(result.type for result in results)
        body = "\n".join(self.lines)
        return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}"

    def unary(self, op, x):
        body = f"%r = {op} %a0 : {x.element}"
        return self._generic(UNARY[op](x.value), [(x, range(x.value.ndim))], body)

    def binary(self, op, x, y, y_axes=None):
        """`y_axes` gives the axis of `x` along which each axis of `y` runs."""
        rank = x.value.ndim
        y_axes = list(range(rank) if y_axes is None else y_axes)
        missing = tuple(axis for axis in range(rank) if axis not in y_axes)
        spread = np.expand_dims(y.value.transpose(np.argsort(y_axes)), missing)
        body = f"%r = {op} %a0, %a1 : {x.element}"
        return self._generic(BINARY[op](x.value, spread), [(x, range(rank)), (y, y_axes)], body)

    def cast(self, x, dtype):
        value = x.value.astype(dtype)
        op = "extf" if value.itemsize > x.value.itemsize else "truncf"
        body = f"%r = arith.{op} %a0 : {x.element} to {ELEMENTS[value.dtype]}"
        return self._generic(value, [(x, range(value.ndim))], body)

    def reduce(self, op, x, axes):
        function, start = REDUCTIONS[op]
        value = function(x.value.astype(np.float64), tuple(axes), initial=start)
        out = self._filled(np.asarray(value, x.value.dtype), start)
        operands = f"ins({x.typed}) outs({out.typed})"
        return self._add(out.value, f"linalg.reduce {{{op}}} {operands} dimensions = {list(axes)}")

    def transpose(self, x, permutation):
        out = self._empty(x.value.transpose(permutation))
        operands = f"ins({x.typed}) outs({out.typed})"
        return self._add(out.value, f"linalg.transpose {operands} permutation = {permutation}")

    def softmax(self, x, axis):
        weights = np.exp(x.value.astype(np.float64) - x.value.max(axis, keepdims=True))
        out = self._empty((weights / weights.sum(axis, keepdims=True)).astype(x.value.dtype))
        operands = f"ins({x.typed}) outs({out.typed})"
        return self._add(out.value, f"linalg.softmax dimension({axis}) {operands} -> {out.type}")

    def contract(self, formula, x, y, dtype=np.float32):
        """`formula` is as for `np.einsum`."""
        value = np.einsum(formula, x.value.astype(np.float64), y.value.astype(np.float64))
        out = self._filled(np.asarray(value, dtype), 0.0)
        terms = formula.replace("->", ",").split(",")
        loops = list(dict.fromkeys(terms[2] + terms[0] + terms[1]))
        maps = ", ".join(affine_map(len(loops), map(loops.index, term)) for term in terms)
        operands = f"ins({x.name}, {y.name} : {x.type}, {y.type}) outs({out.typed})"
        text = f"linalg.contract indexing_maps = [{maps}] {operands} -> {out.type}"
        return self._add(out.value, text)

    def flatten(self, x):
        """Merges the first two axes."""
        value = x.value.reshape(-1, *x.value.shape[2:])
        groups = [[0, 1], *([axis] for axis in range(2, x.value.ndim))]
        types = f"{x.type} into {self._type(value)}"
        return self._add(value, f"tensor.collapse_shape {x.name} {groups} : {types}")

    def slice(self, x, offsets, sizes, strides):
        value = x.value[tuple(map(slice, offsets, [None] * len(sizes), strides))]
        value = value[tuple(map(slice, sizes))]
        text = f"tensor.extract_slice {x.name}{offsets}[{self._sizes(sizes)}]{strides}"
        return self._add(value, f"{text} : {x.type} to {self._type(value)}")

    def pad(self, x, low, high):
        value = np.pad(x.value, list(zip(low, high, strict=True)), constant_values=2)
        two = self._scalar(f"arith.constant 2.0 : {x.element}")
        indices = ", ".join(f"%i{axis}: index" for axis in range(value.ndim))
        body = f"{{ ^bb0({indices}): tensor.yield {two} : {x.element} }}"
        types = f"{x.type} to {self._type(value)}"
        return self._add(value, f"tensor.pad {x.name} low{low} high{high} {body} : {types}")

    def concat(self, x, y, axis):
        value = np.concatenate([x.value, y.value], axis)
        types = f"({x.type}, {y.type}) -> {self._type(value)}"
        return self._add(value, f"tensor.concat dim({axis}) {x.name}, {y.name} : {types}")

    def _generic(self, value, inputs, body):
        out = self._empty(np.asarray(value))
        rank = out.value.ndim
        maps = ", ".join(affine_map(rank, axes) for _, axes in [*inputs, (out, range(rank))])
        iterators = ", ".join(['"parallel"'] * rank)
        names = ", ".join(x.name for x, _ in inputs)
        types = ", ".join(x.type for x, _ in inputs)
        scalars = ", ".join(f"%a{i}: {x.element}" for i, (x, _) in enumerate([*inputs, (out, ())]))
        return self._add(
            out.value,
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}} "
            f"ins({names} : {types}) outs({out.typed}) "
            f"{{ ^bb0({scalars}): {body} linalg.yield %r : {out.element} }} -> {out.type}",
        )

    def _empty(self, like):
        sizes = self._sizes(like.shape) if self.dynamic else ""
        return self._add(like, f"tensor.empty({sizes}) : {self._type(like)}")

    def _filled(self, like, number):
        out = self._empty(like)
        scalar = self._scalar(f"arith.constant {number} : {out.element}")
        operands = f"ins({scalar} : {out.element}) outs({out.typed})"
        return self._add(like, f"linalg.fill {operands} -> {out.type}")

    def _sizes(self, sizes):
        return ", ".join(map(self._size, sizes) if self.dynamic else map(str, sizes))

    def _size(self, size):
        """Taken from an input that has it, so that it stays unknown to the compiler."""
        for x in self.inputs:
            if size in x.value.shape:
                axis = self._scalar(f"arith.constant {x.value.shape.index(size)} : index")
                return self._scalar(f"tensor.dim {x.name}, {axis} : {x.type}")
        return self._scalar(f"arith.constant {size} : index")

    def _type(self, value):
        return Tensor("", value, self.dynamic).type

    def _scalar(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def _add(self, value, text):
        return Tensor(self._scalar(text), value, self.dynamic)


def random_graph(seed):
    """A graph of a few ops of every kind, and the tensors that it returns."""
    graph = Graph(seed, dynamic=seed % 3 == 0)
    random = graph.random

    def pick(options):
        return list(options)[random.integers(len(options))]

    def some_axes(rank, least=0):
        return random.permutation(rank)[: random.integers(least, rank + 1)].tolist()

    def some_size():
        return pick([1, 2, 3, 4, 8, 12, 17, 32, 40])

    def operand(shape):
        """An earlier tensor where one fits, so that values have several uses."""
        alike = [tensor for tensor in tensors if tensor.value.shape == tuple(shape)]
        return pick(alike) if alike and random.random() < 0.8 else graph.input(*shape)

    def step(x):
        shape, rank = x.value.shape, x.value.ndim
        kinds = ["unary", "binary"]
        kinds += ["binary", "reduce", "normalize", "softmax", "slice", "pad", "concat"] * (rank > 0)
        kinds += ["transpose", "flatten", "contract"] * (rank > 1)
        match pick(kinds):
            case "unary":
                return graph.unary(pick(UNARY), x)
            case "binary":
                axes = some_axes(rank)
                return graph.binary(pick(BINARY), x, operand([shape[a] for a in axes]), axes)
            case "reduce":
                return graph.reduce(pick(REDUCTIONS), x, sorted(some_axes(rank, 1)))
            case "normalize":
                axes = sorted(some_axes(rank, 1))
                kept = [axis for axis in range(rank) if axis not in axes]
                return graph.binary("arith.subf", x, graph.reduce(pick(REDUCTIONS), x, axes), kept)
            case "softmax":
                return graph.softmax(x, pick(range(rank)))
            case "slice":
                offsets = [pick(range((size + 1) // 2)) for size in shape]
                strides = [pick([1, 1, 2]) for _ in shape]
                left = zip(shape, offsets, strides, strict=True)
                return graph.slice(x, offsets, [(n - o + s - 1) // s for n, o, s in left], strides)
            case "pad":
                return graph.pad(x, *([pick([0, 1, 4]) for _ in shape] for _ in range(2)))
            case "concat":
                return graph.concat(x, operand(shape), pick(range(rank)))
            case "transpose":
                return graph.transpose(x, random.permutation(rank).tolist())
            case "flatten":
                return graph.flatten(x)
            case "contract":
                rows = "abc"[: rank - 1]
                other = operand([shape[-1], some_size()])
                return graph.contract(f"{rows}k,kn->{rows}n", x, other)

    tensors = [graph.input(*(some_size() for _ in range(random.integers(1, 4))))]
    for _ in range(random.integers(2, 8)):
        small = [tensor for tensor in tensors if tensor.value.size <= 20_000] or tensors[:1]
        tensors.append(step(small[-1] if random.random() < 0.8 else pick(small)))
    return graph, [tensors[-1], pick(tensors)][: pick([1, 2])]
