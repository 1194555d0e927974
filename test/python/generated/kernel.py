"""A kernel under construction: its launch, arguments and buffers, and how its model is run."""

import random
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from generated.builder import Run, declarations
from generated.memrefs import MemoryBuilder, Memref, dense_strides
from generated.semantics import DTYPES, FLOATS, byte_width

WORKGROUP = "#gpu.address_space<workgroup>"
PLACEMENTS = ("aligned", "misaligned", "overlapping")

_BLOCKS = [
    [(32,), (64,), (64,), (96,), (128,), (128,), (256,), (1,), (7,), (48,), (100,), (130,)],
    [
        (16, 16),
        (32, 4),
        (32, 2),
        (8, 8),
        (64, 2),
        (32, 1),
        (32, 3),
        (1, 32),
        (1, 1),
        (6, 5),
        (4, 16),
    ],
    [(32, 2, 2), (8, 4, 2), (4, 4, 4), (32, 1, 1), (64, 1, 3), (3, 5, 2), (1, 1, 8)],
]
_GRIDS = [[(1, 2, 3, 4, 5, 8, 9)], [(1, 2, 3, 5), (1, 2, 3, 4, 5)], [(1, 2, 3), (1, 2, 3), (1, 2)]]
_LINE = 256


@dataclass(frozen=True)
class Array:
    memref: Memref
    partner: Memref | None
    shift: int
    """When arguments overlap, this one starts `shift` elements after its partner."""


def _lines_for(size):
    return -(-size // _LINE) * _LINE


class Kernel(MemoryBuilder):
    def __init__(self, seed):
        self.seed = seed
        self.rng = rng = random.Random(seed)
        self.rank = rng.choice((1, 1, 1, 2, 2, 3))
        self.block = (*rng.choice(_BLOCKS[self.rank - 1]), 1, 1)[:3]
        self.grid = (*map(rng.choice, _GRIDS[self.rank - 1]), 1, 1)[:3]
        self.block_size, self.blocks = prod(self.block), prod(self.grid)
        super().__init__(self.block_size * self.blocks)
        self.element = rng.choice(("f32", "f32", "f16", "f16", "i32", "i32", *list(DTYPES)[1:]))
        self.states_block, self.is_tidy = self.chance(0.6), self.chance(0.6)
        self.is_static = self.chance(0.3)
        self.parameters, self.arrays, self.scalars = [], [], {}
        self.attributions = {"workgroup": [], "private": []}
        self.dynamic_shared_bytes = self.declared_shared_bytes = 0
        self._buffer_bytes = 0
        self._dynamic_shared = None

    def chance(self, probability):
        return self.rng.random() < probability

    def length(self, least, most):
        """A size. In a tidy kernel it is a multiple of 16, as the widest accesses need."""
        number = self.rng.randint(least, most)
        return -(-number // 16) * 16 if self.is_tidy else number

    def scalar(self, number, type_="index"):
        value = self.fresh(type_, "arg")
        self.parameters.append(value)
        self.scalars[value] = np.array(number).astype(DTYPES[type_])
        return value

    def number(self, number, type_="index"):
        """`number`, which the compiler may or may not get to see."""
        is_seen = self.is_static or self.chance(0.3)
        return (self.constant if is_seen else self.scalar)(number, type_)

    def size(self, memref, axis):
        return self.dim(memref, axis) if self.chance(0.6) else self.number(memref.shape[axis])

    def array(self, shape, element=None):
        """A new argument, of any layout."""
        memref = Memref.dense(element or self.element, shape)
        if not self.is_static or 0 in shape:
            stated = tuple(size if size and self.chance(0.15) else None for size in shape)
            memref = replace(memref, static_shape=stated)
        if self.chance(0.15):
            step = self.rng.choice((1, 1, 1, 2))
            padded = (*shape[:-1], shape[-1] * step + self.length(0, 3))
            strides = (*dense_strides(padded)[:-1], step)
            stated = (*[None] * (len(shape) - 1), self.rng.choice((step, step, None)))
            memref = replace(memref, strides=strides, static_strides=stated)
        return self._pass(memref, None, 0)

    def twin(self, memref, shift=0):
        """An argument like `memref`, which overlaps it in some launches."""
        return self._pass(memref, memref, shift)

    def _pass(self, memref, partner, shift):
        memref = replace(memref, value=self.fresh(memref.type, "arg"))
        self.parameters.append(memref.value)
        self.arrays.append(Array(memref, partner, shift))
        return memref

    def _reserve(self, size, threads_each):
        """The model of a buffer of which each `threads_each` threads have a copy."""
        size, copies = _lines_for(size), self.threads // threads_each
        self._buffer_bytes += size * copies
        from_end = np.arange(self.threads) // threads_each * size - self._buffer_bytes
        return lambda run: len(run.memory) + from_end

    def _attribution(self, kind, memref, address):
        value = self.fresh(memref.type, "tile")
        self.attributions[kind].append(value)
        self.preamble.steps.append(lambda run: run.bind([value], [address(run)]))
        return replace(memref, value=value)

    def private_buffer(self, shape):
        memref = Memref.dense(self.element, shape)
        address = self._reserve(memref.bytes, 1)
        if self.chance(0.5):
            return self.define(memref, f"memref.alloca() : {memref.type}", address)
        return self._attribution(
            "private", replace(memref, space="#gpu.address_space<private>"), address
        )

    def shared_buffer(self, shape, element=None, kinds=None):
        """A workgroup buffer, and whether each run of its declaration makes a new one."""
        kind = self.rng.choice(
            kinds or ("alloc", "alloca", "global", "attribution") * 3 + ("dynamic",)
        )
        space = WORKGROUP if kinds or kind == "dynamic" else self.rng.choice((WORKGROUP, "3"))
        memref = Memref.dense(element or self.element, shape, space)
        address = self._reserve(memref.bytes, self.block_size)
        if kind == "dynamic":
            whole = replace(Memref.dense("i8", [0], space), static_shape=(None,))
            shift = self.dynamic_shared_bytes + byte_width(memref.element) * self.rng.randrange(3)
            self.dynamic_shared_bytes = -(-(shift + memref.bytes) // 16) * 16
            text = f"gpu.dynamic_shared_memory : {whole.type}"
            whole = self.define(whole, text, lambda run: address(run) - shift)
            return self.view_bytes(whole, shift, memref), False
        self.declared_shared_bytes += memref.bytes
        if kind == "attribution":
            return self._attribution("workgroup", memref, address), False
        if kind == "global":
            symbol = f"@tile{self._buffer_bytes}"
            self.symbols.append(f'memref.global "private" {symbol} : {memref.type}')
            return self.define(
                memref, f"memref.get_global {symbol} : {memref.type}", address
            ), False
        return self.define(memref, f"memref.{kind}() : {memref.type}", address), True

    def launch_id(self, name, axis):
        """The result of `gpu.thread_id` or one of its kin."""
        block, thread = np.divmod(np.arange(self.threads), self.block_size)
        thread = thread // prod(self.block[:axis]) % self.block[axis]
        block = block // prod(self.grid[:axis]) % self.grid[axis]
        data = {
            "thread_id": thread,
            "block_id": block,
            "global_id": block * self.block[axis] + thread,
            "block_dim": np.full(self.threads, self.block[axis]),
            "grid_dim": np.full(self.threads, self.grid[axis]),
        }[name]
        return self.op(f"gpu.{name} {'xyz'[axis]}", "index", lambda _: data, name)

    @property
    def source(self):
        buffers = (
            f"{kind}({declarations(all_)}) " for kind, all_ in self.attributions.items() if all_
        )
        block = ", ".join(map(str, self.block))
        stated = f"attributes {{known_block_size = array<i32: {block}>}} " * self.states_block
        head = (
            f"gpu.func @kernel({declarations(self.parameters)}) {''.join(buffers)}kernel {stated}{{"
        )
        body = [f"  {line}" for line in (*self.preamble.lines, *self.region.lines, "gpu.return")]
        start = "module attributes {gpu.container_module} { gpu.module @kernels {"
        return "\n".join([start, *self.symbols, head, *body, "}", "} }", ""])

    def place(self, placement):
        """New memory with random contents, and the address in it of each array."""
        rng, addresses, end = np.random.default_rng(self.seed), {}, _LINE
        for array in self.arrays:
            width = byte_width(array.memref.element)
            if placement == "overlapping" and array.partner:
                addresses[array.memref.value] = addresses[array.partner.value] + array.shift * width
            else:
                slack = int(rng.choice((0, 1, 2, 3, 4))) * width * (placement == "misaligned")
                addresses[array.memref.value] = end + slack
                end += _lines_for(2 * array.memref.bytes) + 2 * _LINE
        spare = np.zeros(end + self._buffer_bytes + _LINE, np.uint8)
        memory = spare[-spare.ctypes.data % _LINE :][: end + self._buffer_bytes]
        for view in self.views(memory, addresses).values():
            is_float = view.dtype in FLOATS.values()
            view[...] = (
                rng.uniform(-1, 1, view.shape) if is_float else rng.integers(-99, 99, view.shape)
            )
        return memory, addresses

    def views(self, memory, addresses):
        views = {}
        for memref in (array.memref for array in self.arrays):
            strides = [stride * byte_width(memref.element) for stride in memref.strides]
            layout = memref.shape, DTYPES[memref.element], memory, addresses[memref.value], strides
            views[memref.value] = np.ndarray(*layout)
        return views

    def arguments(self, placement):
        """What to launch with."""
        given = self.views(*self.place(placement)) | {k: v.item() for k, v in self.scalars.items()}
        return [given[parameter] for parameter in self.parameters]

    def model(self, placement, subgroup_size, seen=None):
        """The arrays after the launch, by their values."""
        memory, addresses = self.place(placement)
        run = Run(memory, subgroup_size, np.ones(self.threads, bool), seen=seen)
        for value, number in (addresses | self.scalars).items():
            run[value] = np.full(self.threads, number)
        with np.errstate(all="ignore"):  # Inactive threads compute with anything.
            run.execute(self.preamble)
            run.execute(self.region)
        return self.views(memory, addresses)
