"""Statements in which a thread works by itself."""

from dataclasses import replace
from math import prod

from generated.expressions import Agreement
from generated.scope import SLOTS, statement
from generated.semantics import INTEGERS

_MAX_ROWS = 64


@statement()
def read_own(scope, value):
    kernel, owned = scope.kernel, scope.owned
    array, first = kernel.rng.choice(owned.arrays), kernel.rng.choice((0, 0, 0, 1, 2))
    length = kernel.rng.randint(1, SLOTS - first) if owned.layout == "runs" else 1

    def read(value):
        return [scope.mix(value, *scope.load_run(array, owned.indices(first), length))]

    return scope.when_inside(read, value)[0]


@statement()
def write_own(scope, value):
    """The last slot is kept for the kernel's result."""
    kernel, owned = scope.kernel, scope.owned
    array, first = kernel.rng.choice(owned.arrays[:2]), kernel.rng.choice((0, 0, 0, 1))
    length = kernel.rng.randint(1, 2) if owned.layout == "runs" else 1
    values = [value, scope.mix(value, value)][:length]
    scope.when_inside(lambda: scope.store_run(values, array, owned.indices(first)))
    return value


@statement()
def update_own(scope, value):
    """In a loop, this is an accumulator in memory."""
    kernel, owned = scope.kernel, scope.owned
    array, slot = kernel.rng.choice(owned.arrays[:2]), kernel.rng.choice((0, 0, 1))
    slot = slot if kernel.chance(0.8) else scope.expressions().below(2)

    def update():
        place = scope.through_views(array, owned.indices(slot))
        kernel.store(scope.mix(kernel.load(*place), value), *place)

    scope.when_inside(update)
    return value


@statement()
def gather(scope, value):
    """A guarded load would fault if it were made early. Its array may even be empty."""
    kernel, length = scope.kernel, scope.kernel.rng.choice((1, 1, 2, 3, 4, 8))
    is_guarded, expressions = kernel.chance(0.5), scope.expressions()
    is_empty = is_guarded and kernel.chance(0.1)
    table = kernel.array([0 if is_empty else kernel.length(length, kernel.threads + length)])
    runs = kernel.arith("divui", kernel.size(table, 0), length)

    def read(number):
        return [scope.mix(value, *scope.load_run(table, [kernel.scale(number, length)], length))]

    if not is_guarded:
        return read(expressions.below(runs))[0]
    number = expressions.index()
    return kernel.if_(kernel.compare("ult", number, runs), lambda: read(number), lambda: [value])[0]


@statement()
def stencil(scope, value):
    kernel, geometry = scope.kernel, scope.geometry
    shape = [prod(geometry.extent[1:]) + 2, geometry.extent[0] + kernel.length(2, 2)]
    is_turned = kernel.chance(0.25)
    image = kernel.array(shape[::-1] if is_turned else shape)
    taps = kernel.rng.sample([(y, x) for y in range(3) for x in range(3)], kernel.rng.randint(1, 5))

    def tap(y, x):
        indices = [kernel.add(geometry.row, y), kernel.add(geometry.position[0], x)]
        return kernel.load(image, indices[::-1] if is_turned else indices)

    return scope.when_inside(lambda v: [scope.mix(v, *(tap(*at) for at in taps))], value)[0]


@statement()
def dot_product(scope, value):
    """Of a row and a column, summed in a carried value or in memory."""
    kernel, geometry, depth = scope.kernel, scope.geometry, scope.kernel.length(0, 24)
    left = kernel.array([prod(geometry.extent[1:]), depth])
    right = kernel.array([depth, geometry.extent[0]])
    total = kernel.rng.choice(scope.owned.arrays[:2])

    def add_term(k, value):
        factors = scope.load(left, [geometry.row, k]), scope.load(right, [k, geometry.position[0]])
        return [
            scope.mix(value, kernel.arith("muli" if value.type in INTEGERS else "mulf", *factors))
        ]

    def compute(value):
        if kernel.chance(0.5):
            return kernel.for_(0, kernel.size(left, 1), 1, add_term, [value])
        place = total, scope.owned.indices(0)
        if kernel.chance(0.5):
            kernel.store(value, *place)
        kernel.for_(
            0,
            kernel.size(left, 1),
            1,
            lambda k: kernel.store(*add_term(k, kernel.load(*place)), *place),
        )
        return [value]

    return scope.when_inside(compute, value)[0]


@statement()
def arithmetic(scope, value):
    """Writes out all the bits of an integer."""
    kernel, geometry = scope.kernel, scope.geometry
    type_ = kernel.rng.choice((*INTEGERS, "index", "index", "i32"))
    result = scope.expressions().integer(kernel.rng.randint(2, 5), type_)
    shape = [prod(geometry.extent[1:]), geometry.extent[0]][-kernel.rank :]
    output, indices = (
        kernel.array(shape, type_),
        [geometry.row, geometry.position[0]][-kernel.rank :],
    )
    scope.when_inside(lambda: kernel.store(result, output, indices))
    return value


@statement(nests=True)
def branch(scope, value):
    kernel, level = scope.kernel, scope.kernel.rng.choice((*Agreement, Agreement.THREAD))
    inner = scope.under(level)
    return kernel.if_(
        scope.expressions(level).condition(),
        lambda: [inner.sequence(value, "then")],
        lambda: [inner.sequence(value, "else", least=0, most=1)],
    )[0]


@statement(nests=True)
def counted_loop(scope, value):
    """It may never run, and may carry an index that it steps by hand."""
    kernel, level = scope.kernel, scope.kernel.rng.choice(list(Agreement))
    type_ = kernel.rng.choice(("index", "index", "index", "i32", "i32", "i64", "i8"))
    first, stride = (
        kernel.rng.choice((0, 0, 0, 1, 4, -3, 90)),
        kernel.rng.choice((1, 1, 1, 2, 3, 4)),
    )
    last = first + stride * kernel.rng.choice((-1, 0, 1, 2, 2, 3, 4, 5, 5, 20 - 4 * stride))

    def bound(number):
        if level == Agreement.GRID or kernel.chance(0.4):
            return kernel.number(number, type_)
        return kernel.cast(
            kernel.add(scope.expressions(level).below(kernel.rng.randint(2, 6)), number), type_
        )

    def body(counter, value, index):
        inner = scope.under(level, counter)
        inner = replace(
            inner, leaves=(*inner.leaves[:-1], (index, Agreement.THREAD), inner.leaves[-1])
        )
        return [inner.sequence(value), kernel.add(index, kernel.rng.choice((1, 2, 4, 6, -8)))]

    step = bound(stride) if kernel.chance(0.1) else kernel.number(stride, type_)
    initial, unsigned = (
        [value, scope.expressions().linear()],
        min(first, last) >= 0 and kernel.chance(0.2),
    )
    return kernel.for_(bound(first), bound(last), step, body, initial, type_, unsigned)[0]


@statement()
def rotation(scope, value):
    """A loop that divides by its own length, which may be zero."""
    kernel, length = scope.kernel, scope.kernel.rng.choice((0, 0, 1, 3, 4, 6))
    table, dividend = kernel.array([length]), scope.expressions().leaf()
    size, name = kernel.size(table, 0), kernel.rng.choice(("remui", "remsi", "floordivsi", "divui"))

    def body(k, value):
        part = scope.as_element(kernel.arith(name, dividend, size))
        return [scope.mix(value, part, scope.load(table, [k]))]

    return kernel.for_(0, size, 1, body, [value])[0]


@statement(nests=True)
def halving_loop(scope, value):
    kernel, level = scope.kernel, scope.kernel.rng.choice(list(Agreement))

    def body(rest, value):
        return [kernel.arith("shrui", rest, 1), scope.under(level, rest).sequence(value)]

    initial = [scope.expressions(level).below(12), value]
    return kernel.while_(lambda rest, _: kernel.compare("sgt", rest, 0), body, initial)[1]


@statement(nests=True)
def counting_while(scope, value):
    kernel, level = scope.kernel, scope.kernel.rng.choice(list(Agreement))
    start, stop = (scope.expressions(level).below(bound) for bound in (3, 6))
    predicate, step = kernel.rng.choice(("slt", "ult")), kernel.rng.randint(1, 3)

    def test(counter, _):
        return kernel.compare(predicate, counter, stop)

    def body(counter, value):
        return [kernel.add(counter, step), scope.under(level, counter).sequence(value)]

    return kernel.while_(test, body, [start, value])[1]


@statement()
def store_on_both_sides(scope, value):
    """Mostly to one element."""
    kernel, array = scope.kernel, scope.kernel.rng.choice(scope.owned.arrays[:2])
    condition, slot = scope.expressions().condition(), kernel.rng.choice((0, 0, 0, 1))

    def choose():
        kernel.if_(
            condition,
            lambda: kernel.store(value, array, scope.owned.indices(0)),
            lambda: kernel.store(scope.mix(value, value), array, scope.owned.indices(slot)),
        )

    scope.when_inside(choose)
    return value


@statement(nests=True)
def call(scope, value):
    return scope.kernel.call(lambda: [scope.sequence(value)])[0]


def sweep(scope, value, rows, row, first, stride, threads):
    """`threads` threads share out each row of an array. Returns that array, and the next value."""
    kernel, columns = (
        scope.kernel,
        scope.kernel.length(0, scope.kernel.rng.choice((2, 5, 11)) * threads),
    )
    lead = [row] if rows > 1 else []
    source = kernel.array([rows, columns] if lead else [columns])
    target = kernel.twin(source)
    stop, carried = kernel.size(source, len(lead)), [value] * kernel.chance(0.3)
    type_ = kernel.rng.choice(("index", "index", "i32"))

    def body(counter, *carried):
        column = kernel.cast(counter, "index")
        inner = scope.under(Agreement.THREAD, column)
        result = scope.load(source, [*lead, column])
        result = scope.mix(result, *carried, value if kernel.chance(0.2) else result)
        if kernel.chance(0.4):
            leaves = tuple(leaf for leaf in scope.leaves if leaf[1] < Agreement.THREAD)
            inner = (
                replace(inner, leaves=(*leaves, inner.leaves[-1])) if kernel.chance(0.7) else inner
            )
            result = kernel.rng.choice((gather, count, update_own))(inner, result)
        scope.store(result, target, [*lead, column])
        return [result] * len(carried)

    bounds = (kernel.cast(bound, type_) for bound in (first, stop, stride))
    return target, [*kernel.for_(*bounds, body, carried, type_), value][0]


@statement(when=lambda scope: prod(scope.geometry.launched[1:]) <= _MAX_ROWS)
def grid_stride_loop(scope, value):
    kernel, geometry = scope.kernel, scope.geometry
    stride = kernel.scale(geometry.grid_dim[0], geometry.block_dim[0])
    row = geometry.flatten(geometry.position[1:], geometry.launched[1:])
    rows = prod(geometry.launched[1:])
    return sweep(scope, value, rows, row, geometry.position[0], stride, geometry.launched[0])[1]


@statement()
def block_stride_loop(scope, value):
    """Threads may go on to read what others of their block wrote in it."""
    kernel, geometry = scope.kernel, scope.geometry
    teams = prod(kernel.block[1:])
    team = geometry.flatten(geometry.thread[1:], geometry.block_dim[1:])
    row, rows = kernel.scale(geometry.flat_block, teams, team), kernel.blocks * teams
    loop = geometry.thread[0], geometry.block_dim[0], kernel.block[0]
    target, value = sweep(scope, value, rows, row, *loop)
    lead, columns = [row] * (rows > 1), target.shape[-1]
    if columns >= kernel.block[0] and kernel.chance(0.3):
        value = scope.mix(value, scope.load(target, [*lead, geometry.thread[0]]))
    elif columns and scope.is_converged and kernel.chance(0.3):
        kernel.do(["gpu.barrier"])
        value = scope.mix(value, scope.load(target, [*lead, scope.expressions().below(columns)]))
        kernel.do(["gpu.barrier"] * scope.in_loop)
    return value


@statement()
def count(scope, value):
    """Atomics that many threads aim at one element, whose order cannot matter."""
    kernel, expressions = scope.kernel, scope.expressions(scope.kernel.rng.choice(list(Agreement)))
    type_ = kernel.rng.choice(("i32", "i32", "i32", "i64", "i8", "i16"))
    bins = kernel.array([kernel.length(1, 40)], type_)
    kind = kernel.rng.choice(("addi", "addi", "addi", "maxs", "mins", "ori", "andi"))
    place = scope.through_views(bins, [expressions.below(kernel.size(bins, 0))])
    kernel.atomic(kind, expressions.integer(1, type_), *place)
    return value


@statement(when=lambda scope: scope.kernel.element in ("i8", "i16", "i32", "i64", "f64"))
def fetch_and_add(scope, value):
    kernel, array = scope.kernel, scope.kernel.rng.choice(scope.owned.arrays[:2])
    kind = "addi" if value.type in INTEGERS else "addf"

    def update(value):
        return [scope.mix(value, kernel.atomic(kind, value, array, scope.owned.indices(0)))]

    return scope.when_inside(update, value)[0]


@statement()
def private_table(scope, value):
    kernel, length = scope.kernel, scope.kernel.rng.choice((2, 4, 5))
    table = kernel.private_buffer([length])
    kernel.for_(
        0, length, 1, lambda k: scope.store(scope.mix(value, scope.as_element(k)), table, [k])
    )
    value = scope.sequence(value, least=0, most=1)
    return scope.mix(value, scope.load(table, [scope.expressions().below(length)]))


@statement()
def choose_array(scope, value):
    """A store through a memref that may be either of two."""
    kernel, (first, second, _) = scope.kernel, scope.owned.arrays
    condition = scope.expressions(kernel.rng.choice(list(Agreement))).condition()
    chosen = replace(first, value=kernel.select(condition, first.value, second.value))
    scope.when_inside(lambda: kernel.store(value, chosen, scope.owned.indices(0)))
    return value


STATEMENTS = (
    write_own, update_own, gather, stencil, dot_product, arithmetic, arithmetic, branch, branch,
    counted_loop, counted_loop, counted_loop, rotation, halving_loop, call, grid_stride_loop,
    block_stride_loop, count, fetch_and_add, private_table, choose_array, counting_while,
    store_on_both_sides,
)  # fmt: skip
