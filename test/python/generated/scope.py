"""What a statement may rely on where it stands, and the pieces that all statements use."""

import random
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

from generated.expressions import Agreement, Expressions
from generated.kernel import Kernel
from generated.semantics import FLOATS

SLOTS = 4


class Geometry:
    """The thread's ids, and the part of the grid that has data: `inside` is false beyond it."""

    def __init__(self, kernel):
        self._kernel = kernel
        axes = range(kernel.rank)
        self.thread = [kernel.launch_id("thread_id", axis) for axis in axes]
        self.block = [kernel.launch_id("block_id", axis) for axis in axes]
        self.grid_dim = [kernel.launch_id("grid_dim", axis) for axis in axes]
        self.block_dim = [
            kernel.launch_id("block_dim", axis) if kernel.chance(0.7) else kernel.constant(size)
            for axis, size in zip(axes, kernel.block, strict=False)
        ]
        self.position = [self._position(axis) for axis in axes]
        self.launched = [kernel.grid[axis] * kernel.block[axis] for axis in axes]
        self.extent, self.limit, self.inside = self.launched, self.launched, None
        if kernel.chance(0.7):
            self.extent = [max(size - kernel.length(0, size // 3 + 1), 1) for size in self.launched]
            self.extent[0] *= kernel.chance(0.97)
            self.limit = list(map(kernel.number, self.extent))
            below = kernel.rng.choice(("ult", "slt"))
            tests = map(kernel.compare, [below] * kernel.rank, self.position, self.limit)
            self.inside = reduce(lambda a, b: kernel.arith("andi", a, b), tests)
        self.row = self.flatten(self.position[1:], self.limit[1:])
        self.flat_thread = self.flatten(self.thread, self.block_dim)
        self.flat_block = self.flatten(self.block, self.grid_dim)

    def _position(self, axis):
        kernel, parts = self._kernel, (self.block[axis], self.block_dim[axis], self.thread[axis])
        match kernel.rng.randrange(5):
            case 0:
                return kernel.launch_id("global_id", axis)
            case 1:
                narrow = kernel.scale(*(kernel.cast(part, "i32") for part in parts))
                return kernel.cast(narrow, "index", signed=kernel.chance(0.5))
        return kernel.scale(*parts)

    def flatten(self, coordinates, sizes):
        """The first coordinate varies fastest."""
        if len(coordinates) < 2:
            return coordinates[0] if coordinates else self._kernel.constant(0)
        rest = self.flatten(coordinates[1:], sizes[1:])
        return self._kernel.scale(rest, sizes[0], coordinates[0])

    def leaves(self):
        common = [(value, Agreement.GRID) for value in (self.grid_dim[0], self.block_dim[0])]
        blocks = [(value, Agreement.BLOCK) for value in reversed(self.block)]
        own = (*reversed(self.thread), *reversed(self.position))
        return (*common, *blocks, *((value, Agreement.THREAD) for value in own))


class Owned:
    """Arrays in which each thread inside the grid has `SLOTS` elements that no other touches.

    That stays true where the arrays overlap, since they do so by whole slots.
    """

    def __init__(self, kernel, geometry):
        self._kernel, self._geometry = kernel, geometry
        self.layout = kernel.rng.choice(("planes", "planes", "planes", "runs", "transposed"))
        columns, rows = geometry.extent[0], prod(geometry.extent[1:])
        shape = {
            "planes": (SLOTS * rows, columns) if kernel.rank > 1 else (SLOTS * columns,),
            "runs": (rows, SLOTS * columns) if kernel.rank > 1 else (SLOTS * columns,),
            "transposed": (SLOTS * columns, rows),
        }[self.layout]
        self._plane = kernel.number(shape[0] // SLOTS) if self.layout != "runs" else None
        first = kernel.array(shape)
        plane = shape[0] // SLOTS * first.strides[0] * (self.layout != "runs")
        twins = (kernel.twin(first, plane * kernel.rng.randrange(2)) for _ in range(2))
        self.arrays = [first, *twins]

    def indices(self, slot):
        kernel, column, row = self._kernel, self._geometry.position[0], self._geometry.row
        if self.layout == "runs":
            return [row] * (kernel.rank > 1) + [kernel.scale(column, SLOTS, slot)]
        indices = [column, row] if self.layout == "transposed" else [row, column][-kernel.rank :]
        start = indices[0] if slot == 0 else kernel.scale(self._plane, slot, indices[0])
        return [start, *indices[1:]]


@dataclass(frozen=True)
class Scope:
    kernel: Kernel
    geometry: Geometry
    owned: Owned
    statements: tuple
    """Those that this kernel is made of."""
    paths: list
    """Of all the statements written so far. Each path seeds its statement."""
    omitted: frozenset
    leaves: tuple
    depth: int
    path: str = ""
    is_converged: bool = True
    is_inside: bool = False
    in_loop: bool = False

    def expressions(self, level=Agreement.THREAD):
        return Expressions(self.kernel, self.leaves, level)

    def under(self, level, counter=None):
        """The scope in a branch, or in a loop with `counter`, whose course is agreed at `level`."""
        inner = replace(self, is_converged=self.is_converged and level < Agreement.THREAD)
        if counter is None:
            return inner
        leaf = self.kernel.cast(counter, "index"), level
        return replace(inner, in_loop=True, leaves=(*self.leaves, leaf))

    def sequence(self, value, name="", least=1, most=2):
        """Statements, each of which takes the thread's value and gives the next."""
        kernel, outer = self.kernel, self.kernel.rng
        for number in range(outer.randint(least, most) if self.depth else 0):
            path = f"{self.path}/{name}{number}"
            if path not in self.omitted:
                self.paths.append(path)
                kernel.rng = random.Random(f"{kernel.seed}{path}")
                inner = replace(self, path=path, depth=self.depth - 1)
                fitting = [item for item in self.statements if item.fits(inner)]
                value = kernel.rng.choice(fitting)(inner, value)
        kernel.rng = outer
        return value

    def when_inside(self, body, *values):
        """`body(*values)` for the threads that own data. The others keep `values`."""
        if self.is_inside or self.geometry.inside is None:
            return body(*values)
        return self.kernel.if_(self.geometry.inside, lambda: body(*values), lambda: values)

    def mix(self, value, *others):
        """A value that depends on all of these, and on their order."""
        kernel = self.kernel
        for other in others:
            if value.type in FLOATS:
                if kernel.chance(0.1):
                    extreme = kernel.rng.choice(("maximumf", "minimumf"))
                    other = kernel.arith("subf", other, kernel.arith(extreme, other, 0.25))
                scaled = kernel.arith("mulf", value, 0.75) if kernel.chance(0.5) else value
                value = kernel.arith(kernel.rng.choice(("addf", "subf")), other, scaled)
            else:
                name = kernel.rng.choice(("addi", "subi", "xori"))
                value = kernel.arith(name, kernel.scale(value, 3), other)
        return value

    def as_element(self, integer):
        kernel = self.kernel
        if kernel.element not in FLOATS:
            return kernel.cast(integer, kernel.element)
        small = kernel.cast(kernel.arith("remui", integer, 61), "i32")
        return kernel.arith("mulf", kernel.cast(small, kernel.element), 0.03125)

    def through_views(self, memref, indices, length=1):
        """Another way to say `memref[indices]`, which reaches the `length - 1` after it too."""
        kernel, indices = self.kernel, list(map(self.kernel.constant, indices))
        while kernel.chance(0.25):
            views = _MATRIX_VIEWS if len(indices) == 2 else _VECTOR_VIEWS
            found = kernel.rng.choice(views)(kernel, memref, indices, length)
            memref, indices = found or (memref, indices)
        return memref, indices

    def load(self, memref, indices):
        return self.kernel.load(*self.through_views(memref, indices))

    def store(self, value, memref, indices):
        self.kernel.store(value, *self.through_views(memref, indices))

    def load_run(self, memref, indices, length):
        kernel, (memref, indices) = self.kernel, self.through_views(memref, indices, length)
        if length > 1 and memref.stated_strides[-1] == 1 and kernel.chance(0.3):
            return kernel.load_row(memref, indices, length, transfers=kernel.chance(0.4))
        order = kernel.rng.sample(range(length), length)
        return [kernel.load(memref, [*indices[:-1], kernel.add(indices[-1], k)]) for k in order]

    def store_run(self, values, memref, indices):
        kernel, length = self.kernel, len(values)
        memref, indices = self.through_views(memref, indices, length)
        if length > 1 and memref.stated_strides[-1] == 1 and kernel.chance(0.3):
            return kernel.store_row(values, memref, indices)
        for k in kernel.rng.sample(range(length), length):
            kernel.store(values[k], memref, [*indices[:-1], kernel.add(indices[-1], k)])


def statement(*, nests=False, cooperates=False, when=lambda scope: True):
    """Marks a function from a scope and a value to a value, and says where it may stand."""

    def mark(function):
        function.fits = lambda scope: (
            (scope.depth > 0 or not nests)
            and (scope.is_converged or not cooperates)
            and when(scope)
        )
        return function

    return mark


def _is_dense(memref):
    return memref.static_strides is None and None not in memref.shape and 0 not in memref.shape


def _window(kernel, memref, indices, length):
    return kernel.subview(memref, indices, [length]), [kernel.constant(0)]


def _from_a_multiple(kernel, memref, indices, length):
    rest = kernel.arith("remui", indices[0], kernel.rng.choice((2, 4, 32)))
    start = kernel.arith("subi", indices[0], rest)
    return kernel.subview(memref, [start], [kernel.add(rest, length)]), [rest]


def _every_other(kernel, memref, indices, length):
    if length == 1:
        half, odd = (kernel.arith(name, indices[0], 2) for name in ("divui", "remui"))
        return kernel.subview(memref, [odd], [kernel.add(half, 1)], [2]), [half]


def _as_matrix(kernel, memref, indices, length):
    columns = kernel.rng.choice((2, 4, 16))
    if length == 1 and _is_dense(memref) and memref.shape[0] % columns == 0:
        parts = [kernel.arith(name, indices[0], columns) for name in ("divui", "remui")]
        return kernel.expand(memref, columns), parts


def _reinterpreted(kernel, memref, indices, length):
    if _is_dense(memref):
        return kernel.reinterpret(memref, indices[0], length), [kernel.constant(0)]


def _forgotten(kernel, memref, indices, _):
    if None not in memref.shape:
        return kernel.forget(memref, strides_too=kernel.chance(0.3)), indices


def _row(kernel, memref, indices, length):
    columns = kernel.add(indices[1], kernel.constant(length))
    return kernel.subview(memref, [indices[0], 0], [None, columns]), indices[1:]


def _transposed(kernel, memref, indices, length):
    if length == 1 and None not in memref.shape:
        return kernel.transpose(memref), indices[::-1]


def _flattened(kernel, memref, indices, _):
    if _is_dense(memref):
        return kernel.collapse(memref), [
            kernel.scale(indices[0], kernel.size(memref, 1), indices[1])
        ]


_VECTOR_VIEWS = (_window, _from_a_multiple, _every_other, _as_matrix, _reinterpreted, _forgotten)
_MATRIX_VIEWS = (_row, _row, _transposed, _flattened, _forgotten)
