"""Memrefs, their views and their accesses. The model of a memref is its first element's address."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from generated.builder import Builder, Value, names
from generated.semantics import BINARY, DTYPES, byte_width


def dense_strides(shape):
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _spell(numbers):
    return ["?" if number is None else str(number) for number in numbers]


@dataclass(frozen=True)
class Memref:
    element: str
    shape: tuple
    strides: tuple
    """`shape` and `strides` are the true ones. A size is None if it differs between threads."""
    static_shape: tuple
    static_strides: tuple | None = None
    """None for the identity layout. Any other has a dynamic offset."""
    space: str = ""
    value: Value | None = None

    @classmethod
    def dense(cls, element, shape, space=""):
        return cls(element, tuple(shape), dense_strides(shape), tuple(shape), space=space)

    @property
    def type(self):
        parts = ["x".join([*_spell(self.static_shape), self.element])]
        if self.static_strides is not None:
            parts.append(f"strided<[{', '.join(_spell(self.static_strides))}], offset: ?>")
        return f"memref<{', '.join(filter(None, [*parts, self.space]))}>"

    @property
    def stated_strides(self):
        if self.static_strides is not None:
            return self.static_strides
        inner = (self.static_shape[axis + 1 :] for axis in range(len(self.shape)))
        return tuple(None if None in sizes else prod(sizes) for sizes in inner)

    @property
    def bytes(self):
        return self.shape[0] * self.strides[0] * byte_width(self.element)

    def address(self, run, indices):
        distance = sum(run[i] * stride for i, stride in zip(indices, self.strides, strict=True))
        return run[self.value] + distance * byte_width(self.element)

    def positions(self, run, indices, length=1):
        """The memory as elements, and where in it the active threads are."""
        lengths = [1] * (len(indices) - 1) + [length]
        for index, size, needed in zip(indices, self.shape, lengths, strict=True):
            used = run[index][run.active]
            assert size is None or ((used >= 0) & (used + needed <= size)).all(), "out of bounds"
        elements = run.memory.view(DTYPES[self.element])
        return elements, self.address(run, indices)[run.active] // elements.itemsize

    def __str__(self):
        return self.value.name


class MemoryBuilder(Builder):
    def define(self, memref, text, address):
        return replace(memref, value=self.op(text, memref.type, address, "m"))

    def dim(self, memref, axis):
        text = f"memref.dim {memref}, {self.constant(axis)} : {memref.type}"
        return self.op(text, "index", lambda _: np.full(self.threads, memref.shape[axis]))

    def load(self, memref, indices):
        indices = list(map(self.constant, indices))

        def model(run):
            elements, positions = memref.positions(run, indices)
            loaded = np.zeros(self.threads, elements.dtype)
            loaded[run.active] = elements[positions]
            return loaded

        text = f"memref.load {memref}[{names(indices)}] : {memref.type}"
        return self.op(text, memref.element, model)

    def store(self, value, memref, indices):
        value, indices = self.constant(value, memref.element), list(map(self.constant, indices))

        def step(run):
            elements, positions = memref.positions(run, indices)
            elements[positions] = run[value][run.active]

        self.do([f"memref.store {value}, {memref}[{names(indices)}] : {memref.type}"], step)

    def load_row(self, memref, indices, length, transfers):
        """`length` elements, through one `vector.load` or `vector.transfer_read`."""
        indices, type_ = list(map(self.constant, indices)), f"vector<{length}x{memref.element}>"

        def model(run):
            elements, positions = memref.positions(run, indices, length)
            loaded = np.zeros((length, self.threads), elements.dtype)
            loaded[:, run.active] = elements[positions + np.arange(length)[:, None]]
            return loaded

        text = f"vector.load {memref}[{names(indices)}]"
        if transfers:
            padding = self.constant(0, memref.element)
            text = (
                f"vector.transfer_read {memref}[{names(indices)}], {padding} {{in_bounds = [true]}}"
            )
        row = self.op(f"{text} : {memref.type}, {type_}", type_, model)
        extract = f"vector.extract {row}[{{}}] : {memref.element} from {type_}"
        return [
            self.op(extract.format(k), memref.element, lambda run, k=k: run[row][k])
            for k in range(length)
        ]

    def store_row(self, values, memref, indices):
        indices, length = list(map(self.constant, indices)), len(values)
        type_ = f"vector<{length}x{memref.element}>"
        text = f"vector.from_elements {names(values)} : {type_}"
        row = self.op(text, type_, lambda run: np.stack([run[value] for value in values]))

        def step(run):
            elements, positions = memref.positions(run, indices, length)
            elements[positions + np.arange(length)[:, None]] = run[row][:, run.active]

        self.do([f"vector.store {row}, {memref}[{names(indices)}] : {memref.type}, {type_}"], step)

    def atomic(self, kind, value, memref, indices):
        """The result is modelled only for an element that no other thread updates."""
        indices = list(map(self.constant, indices))
        combine = BINARY[{"maxs": "maxsi", "mins": "minsi"}.get(kind, kind)]

        def model(run):
            elements, positions = memref.positions(run, indices)
            before = np.zeros(self.threads, elements.dtype)
            before[run.active] = elements[positions]
            combine.at(elements, positions, run[value][run.active])
            return before

        signature = f"({value.type}, {memref.type}) -> {value.type}"
        text = f"memref.atomic_rmw {kind} {value}, {memref}[{names(indices)}] : {signature}"
        return self.op(text, value.type, model)

    def _same_start(self, view, text, source):
        return self.define(view, text, lambda run: run[source.value])

    def subview(self, source, offsets, sizes, steps=None):
        """A size is a number or a value, or None to drop a leading dimension."""
        offsets, steps = list(map(self.constant, offsets)), steps or [1] * len(offsets)
        kept = [axis for axis, size in enumerate(sizes) if size is not None]
        shape = tuple(sizes[axis] if isinstance(sizes[axis], int) else None for axis in kept)
        stated = source.stated_strides
        view = replace(
            source,
            shape=shape,
            static_shape=shape,
            strides=tuple(source.strides[axis] * steps[axis] for axis in kept),
            static_strides=tuple(stated[axis] and stated[axis] * steps[axis] for axis in kept),
        )
        extents = names(1 if size is None else size for size in sizes)
        text = f"memref.subview {source}[{names(offsets)}] [{extents}] [{names(steps)}]"
        text += f" : {source.type} to {view.type}"
        return self.define(view, text, lambda run: source.address(run, offsets))

    def forget(self, source, strides_too):
        """A cast to dynamic sizes."""
        unknown = (None,) * len(source.shape)
        view = replace(source, static_shape=unknown)
        view = replace(view, static_strides=unknown) if strides_too else view
        return self._same_start(
            view, f"memref.cast {source} : {source.type} to {view.type}", source
        )

    def transpose(self, source):
        view = replace(
            source,
            shape=source.shape[::-1],
            strides=source.strides[::-1],
            static_shape=source.static_shape[::-1],
            static_strides=source.stated_strides[::-1],
        )
        source = self.subview(source, [0, 0], self.sizes(source))
        text = f"memref.transpose {source} (i, j) -> (j, i) : {source.type} to {view.type}"
        return self._same_start(view, text, source)

    def sizes(self, memref):
        stated = enumerate(memref.static_shape)
        return [self.dim(memref, axis) if size is None else size for axis, size in stated]

    def expand(self, source, columns):
        """A dense vector as a matrix."""
        shape = (source.shape[0] // columns, columns)
        rows = (
            shape[0]
            if source.static_shape[0]
            else self.arith("divui", self.dim(source, 0), columns)
        )
        view = Memref.dense(source.element, shape, source.space)
        view = replace(view, static_shape=(source.static_shape[0] and shape[0], columns))
        text = f"memref.expand_shape {source} [[0, 1]] output_shape [{rows}, {columns}]"
        return self._same_start(view, f"{text} : {source.type} into {view.type}", source)

    def collapse(self, source):
        """A dense matrix as a vector."""
        view = Memref.dense(source.element, [prod(source.shape)], source.space)
        view = replace(view, static_shape=(None,)) if None in source.static_shape else view
        text = f"memref.collapse_shape {source} [[0, 1]] : {source.type} into {view.type}"
        return self._same_start(view, text, source)

    def reinterpret(self, source, offset, size):
        """`size` elements of a dense vector."""
        offset = self.constant(offset)
        view = replace(Memref.dense(source.element, [size], source.space), static_strides=(1,))
        text = (
            f"memref.reinterpret_cast {source} to offset: [{offset}], sizes: [{size}], strides: [1]"
        )
        text += f" : {source.type} to {view.type}"
        return self.define(view, text, lambda run: source.address(run, [offset]))

    def view_bytes(self, source, shift, view):
        shift = self.constant(shift)
        text = f"memref.view {source}[{shift}][] : {source.type} to {view.type}"
        return self.define(view, text, lambda run: run[source.value] + run[shift])
