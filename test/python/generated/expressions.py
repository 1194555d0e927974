"""Random integers and indices. They may wrap, and none is poison."""

from enum import IntEnum

import numpy as np
from generated.builder import names
from generated.semantics import INTEGERS, PREDICATES, byte_width


class Agreement(IntEnum):
    """Among whom a value is the same."""

    GRID = 0
    BLOCK = 1
    THREAD = 2


_DIVISIONS = ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui")
_EXTREMES = ("minsi", "maxsi", "minui", "maxui")
_SMALL = (0, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 12, 16, 31, 32, 63, 64, 100, 127, -1, -2, -4, -8, -33)
_LARGE = (128, 255, 256, 2**15, 2**16, 2**30, 2**31 - 1, 2**31, 2**32 - 4, 2**32, 2**62, -(2**31))
_AFFINE = {
    "d0 * {k} + s0": lambda d, s, k: d * k + s,
    "(d0 - s0) floordiv {k}": lambda d, s, k: (d - s) // k,
    "(d0 - s0) ceildiv {k}": lambda d, s, k: -((s - d) // k),
    "(d0 * 2 - s0) mod {k}": lambda d, s, k: (d * 2 - s) % k,
    "(d0 floordiv {k}) * {k} + s0 * 4": lambda d, s, k: d // k * k + s * 4,
    "d0 mod {k} - s0": lambda d, s, k: d % k - s,
}


class Expressions:
    """Over `leaves`: small indices, each with its `Agreement`."""

    def __init__(self, kernel, leaves, level=Agreement.THREAD):
        self._kernel, self._rng = kernel, kernel.rng
        self._leaves = [value for value, agreement in leaves if agreement <= level]

    def leaf(self):
        """The latest are the likeliest."""
        return self._leaves[-1 - int(self._rng.expovariate(0.4)) % len(self._leaves)]

    def _literal(self):
        return self._rng.choice(_LARGE if self._kernel.chance(0.15) else _SMALL)

    def integer(self, depth=2, type_="index"):
        if depth == 0:
            if self._kernel.chance(0.12):
                return self._kernel.scalar(self._literal(), type_)
            return self._kernel.cast(self.leaf(), type_)
        makers = (self._ring, self._ring, self._ring, self._division, self._division, self._shift)
        others = (self._bitwise, self._extreme, self._through_cast, self._select, self._affine)
        return self._rng.choice((*makers, *others))(self._rng.randint(depth // 2, depth - 1), type_)

    def _combine(self, operations, depth, type_):
        left = self.integer(depth, type_)
        right = self._literal() if self._kernel.chance(0.6) else self.integer(depth // 2, type_)
        return self._kernel.arith(self._rng.choice(operations), *self._rng.sample([left, right], 2))

    def _ring(self, depth, type_):
        return self._combine(("addi", "addi", "subi", "muli"), depth, type_)

    def _bitwise(self, depth, type_):
        return self._combine(("andi", "andi", "ori", "xori"), depth, type_)

    def _extreme(self, depth, type_):
        return self._combine(_EXTREMES, depth, type_)

    def _division(self, depth, type_):
        kernel, name = self._kernel, self._rng.choice(_DIVISIONS)
        dividend = self.integer(depth, type_)
        if kernel.chance(0.75):
            divisor = self._rng.choice((1, 2, 2, 3, 4, 4, 6, 8, 16, 24, 32, 64, -2, -4, -3))
            return kernel.arith(name, dividend, kernel.number(divisor, type_))
        divisor = self.integer(depth // 2, type_)
        is_safe = kernel.compare("sgt", divisor, 0)
        return kernel.if_(
            is_safe, lambda: [kernel.arith(name, dividend, divisor)], lambda: [dividend]
        )[0]

    def _shift(self, depth, type_):
        kernel, most = self._kernel, 8 * byte_width(type_) - 1
        amount = self._rng.choice((1, 2, 2, 3, 4, 5, most // 2, most - 1, most))
        if kernel.chance(0.2):
            amount = kernel.arith("andi", self.integer(0, type_), most)
        name = self._rng.choice(("shli", "shrsi", "shrui"))
        return kernel.arith(name, self.integer(depth, type_), amount)

    def _through_cast(self, depth, type_):
        source = self.integer(depth, self._rng.choice([*INTEGERS, "i32", "i32"]))
        return self._kernel.cast(source, type_, signed=self._kernel.chance(0.5))

    def _select(self, depth, type_):
        if self._kernel.chance(0.3):
            return self._kernel.cast(self.condition(depth), type_, signed=self._kernel.chance(0.5))
        sides = (self.integer(depth, type_) for _ in range(2))
        return self._kernel.select(self.condition(depth), *sides)

    def _affine(self, _, type_):
        """Over leaves alone, since an affine expression must not overflow."""
        kernel, factor = self._kernel, self._rng.choice((2, 3, 4, 8, 32))
        d, s = self.leaf(), self.leaf()
        name, count = self._rng.choice((("apply", 1), ("apply", 1), ("min", 2), ("max", 2)))
        chosen = self._rng.sample(list(_AFFINE), count)
        reduce = np.max if name == "max" else np.min

        def model(run):
            return reduce([_AFFINE[text](run[d], run[s], factor) for text in chosen], axis=0)

        results = names(chosen).format(k=factor)
        text = f"affine.{name} affine_map<(d0)[s0] -> ({results})>({d})[{s}]"
        return kernel.cast(kernel.op(text, "index", model), type_)

    def condition(self, depth=1):
        kernel, predicate = self._kernel, self._rng.choice(list(PREDICATES))
        type_ = self._rng.choice(("index", "index", "i32", "i8"))
        left = self.integer(depth, type_)
        if kernel.chance(0.4):
            left = kernel.arith("remui", left, self._rng.choice((2, 3, 4, 8)))
            return kernel.compare(predicate, left, 1)
        right = self._literal() if kernel.chance(0.5) else self.integer(0, type_)
        return kernel.compare(predicate, left, right)

    def linear(self):
        """What most indices are: a few leaves, scaled and shifted."""
        total = self._rng.choice((0, 0, 0, 1, 4, -1, -4))
        for factor in self._rng.choice(
            ([1], [1], [2], [4], [-1], [1, 1], [1, 4], [1, 32], [4, -8])
        ):
            total = self._kernel.scale(self.leaf(), factor, total)
        return total

    def index(self):
        return self.linear() if self._kernel.chance(0.6) else self.integer(self._rng.randint(1, 3))

    def below(self, limit):
        """An index in [0, limit). `limit` is a positive number or a value that holds one."""
        kernel, index = self._kernel, self.index()
        match self._rng.randrange(5):
            case 0:
                last = kernel.arith("subi", limit, 1)
                return kernel.arith("minsi", kernel.arith("maxsi", index, 0), last)
            case 1:
                return kernel.select(kernel.compare("ult", index, limit), index, 0)
            case 2:
                wrapped = kernel.add(kernel.arith("remsi", index, limit), limit)
                return kernel.arith("remsi", wrapped, limit)
        return kernel.arith("remui", index, limit)
