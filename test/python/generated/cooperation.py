"""Statements that use workgroup memory, or in which the threads of a block work together."""

from dataclasses import replace
from functools import reduce

import numpy as np
from generated.expressions import Agreement
from generated.scope import statement
from generated.semantics import BINARY, FLOATS

_ROOM = 24 * 1024
"""Once a kernel's buffers take this many bytes, it gets no more."""
_WIDEST_SUBGROUP = 64
_SHUFFLES = {
    "xor": np.bitwise_xor,
    "up": np.subtract,
    "down": np.add,
    "idx": lambda lane, offset: np.full_like(lane, offset),
}


def _has_room(scope):
    return scope.kernel.declared_shared_bytes + scope.kernel.dynamic_shared_bytes < _ROOM


def _has_whole_subgroups(scope):
    return scope.kernel.block_size % _WIDEST_SUBGROUP == 0 and scope.kernel.element != "index"


def _barrier(scope, is_needed=True):
    scope.kernel.do(["gpu.barrier"] * is_needed)


def _own_slot(scope):
    """A number below the block's size that no other thread of the block has."""
    kernel, thread, size = scope.kernel, scope.geometry.flat_thread, scope.kernel.block_size
    match kernel.rng.randrange(4):
        case 0:
            return kernel.arith("subi", size - 1, thread)
        case 1:
            return kernel.arith("remui", kernel.add(thread, kernel.rng.randrange(size)), size)
    return thread


@statement(cooperates=True, when=_has_room)
def exchange(scope, value):
    """Threads pass values through a buffer that stays live across other statements."""
    kernel, size, run = scope.kernel, scope.kernel.block_size, scope.kernel.rng.choice((1, 1, 2, 4))
    buffer, is_fresh = kernel.shared_buffer([size * run])
    values = [value, *(scope.mix(value, value) for _ in range(run - 1))]
    scope.store_run(values, buffer, [kernel.scale(_own_slot(scope), run)])
    _barrier(scope)
    value = scope.sequence(value, least=0, most=1)
    first = scope.expressions().below(size * run - run + 1)
    if kernel.chance(0.6):
        first = kernel.scale(scope.expressions().below(size), run)
    value = scope.mix(value, *scope.load_run(buffer, [first], run))
    _barrier(scope, scope.in_loop and not is_fresh)
    return value


@statement(cooperates=True, when=_has_room)
def transpose_tile(scope, value):
    """Reading down the columns makes bank conflicts, which invite padding."""
    kernel, size, thread = scope.kernel, scope.kernel.block_size, scope.geometry.flat_thread
    columns = kernel.rng.choice([n for n in (64, 32, 16, 8, 2, 1) if size % n == 0][:2])
    rounds = kernel.rng.choice((1, 2, 4))
    rows, is_flat = size // columns * rounds, kernel.chance(0.3)
    tile, is_fresh = kernel.shared_buffer([rows * columns] if is_flat else [rows, columns])

    def indices(row, column):
        return [kernel.scale(row, columns, column)] if is_flat else [row, column]

    def parts(number, divisor):
        linear = kernel.scale(number, size, thread)
        return [kernel.arith(name, linear, divisor) for name in ("divui", "remui")]

    def write(k):
        kernel.store(scope.mix(value, scope.as_element(k)), tile, indices(*parts(k, columns)))

    def read(k, value):
        return [scope.mix(value, kernel.load(tile, indices(*parts(k, rows)[::-1])))]

    kernel.for_(0, rounds, 1, write)
    _barrier(scope)
    [value] = kernel.for_(0, rounds, 1, read, [value])
    _barrier(scope, scope.in_loop and not is_fresh)
    return value


@statement(cooperates=True, when=_has_room)
def staged_tiles(scope, value):
    """A loop copies tiles in, one that a row of blocks shares and one that a column does."""
    kernel, geometry, size = scope.kernel, scope.geometry, scope.kernel.block_size
    steps = kernel.rng.randint(1, 4)
    sources = [
        kernel.array([kernel.grid[axis], steps * size]) for axis in range(min(kernel.rank, 2))
    ]
    tiles = [kernel.shared_buffer([size])[0] for _ in sources]

    def body(step, value):
        column = kernel.scale(step, size, geometry.flat_thread)
        for source, tile, block in zip(sources, tiles, geometry.block, strict=False):
            kernel.store(kernel.load(source, [block, column]), tile, [geometry.flat_thread])
        _barrier(scope)
        value = scope.mix(
            value, *(kernel.load(t, [scope.expressions().below(size)]) for t in tiles)
        )
        _barrier(scope)
        return [value]

    return kernel.for_(0, kernel.number(steps), 1, body, [value])[0]


@statement(cooperates=True, when=_has_room)
def tree_reduction(scope, value):
    kernel, size, thread = scope.kernel, scope.kernel.block_size, scope.geometry.flat_thread
    partial, is_fresh = kernel.shared_buffer([size])
    kernel.store(value, partial, [thread])
    _barrier(scope)

    def halve(distance):
        other = kernel.add(thread, distance)
        has_work = kernel.compare("ult", thread, distance), kernel.compare("ult", other, size)

        def combine():
            total = scope.mix(kernel.load(partial, [thread]), kernel.load(partial, [other]))
            kernel.store(total, partial, [thread])

        kernel.if_(kernel.arith("andi", *has_work), combine)
        _barrier(scope)
        return [kernel.arith("shrui", distance, 1)]

    levels = (size - 1).bit_length()
    widest = [kernel.constant(1 << levels >> 1)]
    if kernel.chance(0.5):
        kernel.while_(lambda distance: kernel.compare("ugt", distance, 0), halve, widest)
    else:
        kernel.for_(0, levels, 1, lambda _, distance: halve(distance), widest)
    value = scope.mix(kernel.load(partial, [0]), value)
    _barrier(scope, scope.in_loop and not is_fresh)
    return value


@statement(cooperates=True, when=_has_room)
def ping_pong(scope, value):
    """A loop carries two buffers, and swaps them."""
    kernel, size, thread = scope.kernel, scope.kernel.block_size, scope.geometry.flat_thread
    pair = [kernel.shared_buffer([size], kinds=("alloc", "attribution"))[0] for _ in range(2)]
    kernel.store(value, pair[0], [thread])
    _barrier(scope)

    def body(_, old, new):
        read = kernel.load(replace(pair[0], value=old), [scope.expressions().below(size)])
        kernel.store(scope.mix(read, value), replace(pair[0], value=new), [thread])
        _barrier(scope)
        return [new, old]

    trips = kernel.number(kernel.rng.randrange(4))
    last, _ = kernel.for_(0, trips, 1, body, [buffer.value for buffer in pair])
    value = scope.mix(value, kernel.load(replace(pair[0], value=last), [_own_slot(scope)]))
    _barrier(scope, scope.in_loop)
    return value


@statement(cooperates=True, when=_has_room)
def block_histogram(scope, value):
    kernel, geometry, bins = scope.kernel, scope.geometry, scope.kernel.length(1, 70)
    counts, is_fresh = kernel.shared_buffer([bins], "i32")
    kernel.for_(
        geometry.flat_thread, bins, kernel.block_size, lambda k: kernel.store(0, counts, [k])
    )
    _barrier(scope)
    expressions = scope.expressions()
    kernel.atomic("addi", expressions.integer(1, "i32"), counts, [expressions.below(bins)])
    _barrier(scope)
    value = scope.mix(value, scope.as_element(kernel.load(counts, [expressions.below(bins)])))
    _barrier(scope, scope.in_loop and not is_fresh)
    return value


@statement(cooperates=True, when=_has_room)
def broadcast(scope, value):
    """One thread writes, perhaps in some blocks only, and all read."""
    kernel = scope.kernel
    cell, is_fresh = kernel.shared_buffer([1])
    level = kernel.rng.choice((Agreement.GRID, Agreement.BLOCK))

    def write():
        kernel.store(scope.as_element(scope.expressions(level).leaf()), cell, [0])
        kernel.if_(scope.expressions(Agreement.BLOCK).condition(), lambda: kernel.store(
            kernel.rng.choice((value, 1)), cell, [0]))  # fmt: skip

    kernel.if_(kernel.compare("eq", _own_slot(scope), 0), write)
    _barrier(scope)
    value = scope.mix(value, kernel.load(cell, [0]))
    _barrier(scope, scope.in_loop and not is_fresh)
    return value


@statement(when=_has_room)
def scratch(scope, value):
    """Each thread uses its own element of a buffer, with no barrier."""
    kernel = scope.kernel
    buffer, slot = kernel.shared_buffer([kernel.block_size])[0], _own_slot(scope)
    scope.store(value, buffer, [slot])
    return scope.mix(scope.sequence(value, least=0, most=1), scope.load(buffer, [slot]))


@statement(cooperates=True)
def exchange_in_global_memory(scope, value):
    kernel, block = scope.kernel, scope.geometry.flat_block
    written = kernel.array([kernel.blocks, kernel.block_size])
    read = kernel.rng.choice((written, kernel.twin(written)))
    scope.store(value, written, [block, _own_slot(scope)])
    _barrier(scope)
    value = scope.mix(
        value, scope.load(read, [block, scope.expressions().below(kernel.block_size)])
    )
    _barrier(scope, scope.in_loop)
    return value


@statement(cooperates=True)
def relay(scope, value):
    """Between a thread's store and its load of one element, a neighbour changes that element."""
    kernel, geometry = scope.kernel, scope.geometry
    line = kernel.array([kernel.blocks * (kernel.block_size + 1)])
    own = kernel.scale(geometry.flat_block, kernel.block_size + 1, geometry.flat_thread)
    kernel.store(value, line, [own])
    _barrier(scope)
    kernel.store(scope.mix(value, value), line, [kernel.add(own, 1)])
    _barrier(scope)
    return scope.mix(value, kernel.load(line, [own]))


@statement(cooperates=True)
def stray_barrier(scope, value):
    _barrier(scope)
    return value


def _reduction(scope, operand, text, group_size):
    """Its kinds are those whose result does not depend on the order."""
    exact = {"add": "addi", "xor": "xori", "maxsi": "maxsi", "minui": "minui", "or": "ori"}
    kinds = {name: name for name in ("maximumf", "minimumf")} if operand.type in FLOATS else exact
    kind = scope.kernel.rng.choice(list(kinds))

    def model(run):
        groups = run[operand].reshape(-1, group_size(run))
        return reduce(BINARY[kinds[kind]], groups.T.copy()).repeat(group_size(run))

    uniform = " uniform" * scope.kernel.chance(0.7)
    text = f"{text.format(f'{kind} {operand}{uniform}')} : ({operand.type}) -> {operand.type}"
    return scope.kernel.op(text, operand.type, model)


@statement(cooperates=True, when=lambda scope: scope.kernel.element != "index")
def block_reduction(scope, value):
    kernel = scope.kernel
    common = scope.as_element(scope.expressions(kernel.rng.choice(list(Agreement))).leaf())
    operand = value if kernel.chance(0.7) else common
    total = _reduction(scope, operand, "gpu.all_reduce {} {{}}", lambda _: kernel.block_size)
    return scope.mix(total, value)


@statement(cooperates=True, when=_has_whole_subgroups)
def subgroup_reduction(scope, value):
    total = _reduction(scope, value, "gpu.subgroup_reduce {}", lambda run: run.subgroup_size)
    return scope.mix(total, value)


@statement(cooperates=True, when=_has_whole_subgroups)
def shuffle(scope, value):
    """Within runs of `width` lanes. A thread whose source is beyond its run keeps its own value."""
    kernel, width = scope.kernel, scope.kernel.rng.choice((32, 32, 16, 8))
    mode, offset = kernel.rng.choice(list(_SHUFFLES)), kernel.rng.randrange(width)
    operands = f"{value}, {kernel.number(offset, 'i32')}, {kernel.constant(width, 'i32')}"
    other, is_valid = kernel.fresh(value.type), kernel.fresh("i1")
    run_number, lane = np.divmod(np.arange(kernel.threads), width)
    source = _SHUFFLES[mode](lane, offset)
    valid, thread = (source >= 0) & (source < width), run_number * width + source % width
    line = f"{other}, {is_valid} = gpu.shuffle {mode} {operands} : {value.type}"
    kernel.do([line], lambda run: run.bind([other, is_valid], [run[value][thread], valid]))
    return scope.mix(value, kernel.select(is_valid, other, value))


@statement()
def own_lane(scope, value):
    kernel, flat = scope.kernel, scope.geometry.flat_thread
    name, part = kernel.rng.choice(
        (("lane_id", np.remainder), ("subgroup_id : index", np.floor_divide))
    )
    number = kernel.op(f"gpu.{name}", "index", lambda run: part(run[flat], run.subgroup_size))
    return scope.mix(value, scope.as_element(number))


BUFFER_STATEMENTS = (
    exchange, exchange, transpose_tile, staged_tiles, tree_reduction, ping_pong, block_histogram,
    broadcast, scratch, stray_barrier,
)  # fmt: skip
COOPERATION = (
    *BUFFER_STATEMENTS, exchange_in_global_memory, relay, block_reduction, block_reduction,
    subgroup_reduction, shuffle, shuffle, own_lane,
)  # fmt: skip
