"""Writes MLIR and its NumPy model side by side.

The model runs all threads of the launch in step. A value is an array with the threads on its last
axis, and `Run.active` says which of them have reached the op at hand.
"""

import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from generated.semantics import BINARY, DTYPES, PREDICATES, convert


@dataclass(frozen=True)
class Value:
    name: str
    type: str

    def __str__(self):
        return self.name


@dataclass
class Run:
    memory: np.ndarray
    """The bytes of all arrays, then those of each block's and each thread's buffers."""
    subgroup_size: int
    active: np.ndarray
    values: dict = field(default_factory=dict)
    seen: dict | None = None
    """If set, it collects what the active threads computed, by the name of the value."""

    def __getitem__(self, value):
        return self.values[value.name]

    def __setitem__(self, value, data):
        self.values[value.name] = data
        if self.seen is not None:
            self.seen.setdefault(value.name, []).append(data[..., self.active])

    def execute(self, region, among=True):
        """Runs `region` for the active threads `among` these. Returns what it yields."""
        outer, self.active = self.active, self.active & among
        for step in region.steps:
            step(self)
        self.active = outer
        return [self[value] for value in region.results]

    def bind(self, values, columns, among=True):
        outer, self.active = self.active, self.active & among
        for value, data in zip(values, columns, strict=True):
            self[value] = data
        self.active = outer


@dataclass
class Region:
    lines: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    results: list = field(default_factory=list)

    def text(self, terminator):
        passed = f" {names(self.results)} : {types(self.results)}" if self.results else ""
        return [f"  {line}" for line in (*self.lines, terminator + passed)]


def names(values):
    return ", ".join(map(str, values))


def types(values):
    return ", ".join(value.type for value in values)


def declarations(values):
    return ", ".join(f"{value}: {value.type}" for value in values)


def merged(condition, new, old):
    return [np.where(condition, a, b) for a, b in zip(new, old, strict=True)]


class Builder:
    """Where an operand may be a number, that stands for a constant of the other's type."""

    def __init__(self, threads):
        self.threads = threads
        self.preamble, self.region = Region(), Region()
        self.symbols = []
        """The lines that stand beside the kernel in its module."""
        self._values, self._constants, self._ids = {}, {}, count()

    def fresh(self, type_, hint="v"):
        value = Value(f"%{hint}{next(self._ids)}", type_)
        self._values[value.name] = value
        return value

    @contextmanager
    def inside(self, region):
        outer, self.region = self.region, region
        yield region
        self.region = outer

    def do(self, lines, step=None):
        self.region.lines += lines
        self.region.steps += [step] if step else []

    def op(self, text, type_, model, hint="v"):
        """An op with one result, which `model` computes from the `Run`."""
        result = self.fresh(type_, hint)
        self.do([f"{result} = {text}"], lambda run: run.bind([result], [model(run)]))
        return result

    def constant(self, number, type_="index"):
        if isinstance(number, Value):
            return number
        if (number, type_) not in self._constants:
            data = np.full(self.threads, number).astype(DTYPES[type_])
            literal = int(data[0]) if data.dtype.kind in "ib" else float(number)
            with self.inside(self.preamble):
                made = self.op(f"arith.constant {literal} : {type_}", type_, lambda _: data, "c")
            self._constants[number, type_] = made
        return self._constants[number, type_]

    def _pair(self, left, right):
        type_ = next((side.type for side in (left, right) if isinstance(side, Value)), "index")
        return self.constant(left, type_), self.constant(right, type_)

    def arith(self, name, left, right, flags=""):
        a, b = self._pair(left, right)
        text = f"arith.{name} {a}, {b} {flags}: {a.type}"
        return self.op(text, a.type, lambda run: BINARY[name](run[a], run[b]))

    def add(self, left, right):
        return left if right == 0 else self.arith("addi", left, right)

    def scale(self, value, factor, addend=0):
        return self.add(value if factor == 1 else self.arith("muli", value, factor), addend)

    def compare(self, predicate, left, right):
        a, b = self._pair(left, right)
        text = f"arith.cmpi {predicate}, {a}, {b} : {a.type}"
        return self.op(text, "i1", lambda run: PREDICATES[predicate](run[a], run[b]))

    def select(self, condition, if_true, if_false):
        a, b = self._pair(if_true, if_false)
        text = f"arith.select {condition}, {a}, {b} : {a.type}"
        return self.op(text, a.type, lambda run: np.where(run[condition], run[a], run[b]))

    def cast(self, value, type_, signed=True):
        """From an integer to any type."""
        if value.type == type_:
            return value
        source, target = np.dtype(DTYPES[value.type]), np.dtype(DTYPES[type_])
        if target.kind != "i":
            name = "sitofp" if signed else "uitofp"
        elif "index" in (value.type, type_):
            name = "index_cast" if signed else "index_castui"
        else:
            name = "extsi" if signed else "extui"
            name = "trunci" if target.itemsize < source.itemsize else name
        text = f"arith.{name} {value} : {value.type} to {type_}"
        return self.op(text, type_, lambda run: convert(run[value], target, signed))

    def _fill(self, body, *arguments):
        with self.inside(Region()) as region:
            region.results += body(*arguments) or []
        return region

    def _like(self, values):
        """New values of the same types, and the text that defines them as an op's results."""
        results = [self.fresh(value.type) for value in values]
        return results, f"{names(results)} = " if results else ""

    def if_(self, condition, then, otherwise=lambda: []):
        """Here and below, a body is a function that returns the list of values that it yields."""
        arms = self._fill(then), self._fill(otherwise)
        results, defines = self._like(arms[0].results)

        def step(run):
            taken = run[condition]
            run.bind(results, merged(taken, *map(run.execute, arms, (taken, ~taken))))

        head = f"{defines}scf.if {condition} -> ({types(results)}) {{"
        rest = ["} else {", *arms[1].text("scf.yield")] if results or arms[1].lines else []
        self.do([head, *arms[0].text("scf.yield"), *rest, "}"], step)
        return results

    def for_(self, start, stop, stride, body, initial=(), type_="index", unsigned=False):
        start, stop, stride = (self.constant(bound, type_) for bound in (start, stop, stride))
        counter, (carried, _) = self.fresh(type_, "i"), self._like(initial)
        region, (results, defines) = self._fill(body, counter, *carried), self._like(initial)
        is_below = PREDICATES["ult" if unsigned else "slt"]

        def step(run):
            position, state, going = run[start], [run[value] for value in initial], run.active
            while (going := going & is_below(position, run[stop])).any():
                run.bind([counter, *carried], [position, *state], going)
                state = merged(going, run.execute(region, going), state)
                position = position + run[stride]
            run.bind(results, state)

        pairs = ", ".join(
            f"{inner} = {outer}" for inner, outer in zip(carried, initial, strict=True)
        )
        head = (
            f"{defines}scf.for {'unsigned ' * unsigned}{counter} = {start} to {stop} step {stride}"
        )
        head += f" iter_args({pairs}) -> ({types(initial)})" if initial else ""
        self.do([f"{head} : {type_} {{", *region.text("scf.yield"), "}"], step)
        return results

    def while_(self, test, body, initial):
        (tested, _), (carried, _) = self._like(initial), self._like(initial)
        before, after = self._fill(lambda: [test(*tested)]), self._fill(body, *carried)
        results, defines = self._like(initial)

        def step(run):
            state, going = [run[value] for value in initial], run.active
            while going.any():
                run.bind(tested, state, going)
                going = going & run.execute(before, going)[0]
                run.bind(carried, state, going)
                state = merged(going, run.execute(after, going), state)
            run.bind(results, state)

        pairs = ", ".join(
            f"{inner} = {outer}" for inner, outer in zip(tested, initial, strict=True)
        )
        head = f"{defines}scf.while ({pairs}) : ({types(initial)}) -> ({types(initial)}) {{"
        leave = Region(before.lines, results=tested).text(f"scf.condition({before.results[0]})")
        repeat = [f"^body({declarations(carried)}):", *after.text("scf.yield")]
        self.do([head, *leave, "} do {", *repeat, "}"], step)
        return results

    def call(self, body):
        """`body` becomes a function, whose parameters are the values that it uses from outside."""
        first = len(self._values)
        region = self._fill(body)
        local = set(list(self._values)[first:]) - self._declared_outside()
        text = region.text("func.return")
        used = dict.fromkeys(re.findall(r"%\w+", " ".join(text)))
        captured = [self._values[name] for name in used if name not in local]
        symbol, (results, defines) = f"@helper{next(self._ids)}", self._like(region.results)
        head = f"func.func private {symbol}({declarations(captured)}) -> ({types(results)}) {{"
        self.symbols += [head, *text, "}"]
        signature = f"({types(captured)}) -> ({types(results)})"
        line = f"{defines}func.call {symbol}({names(captured)}) : {signature}"
        self.do([line], lambda run: run.bind(results, run.execute(region)))
        return results

    def _declared_outside(self):
        """Constants, arguments and attributions, wherever they were first asked for."""
        return {name for name in self._values if re.match(r"%(c|arg|tile)\d", name)}

    def return_unless(self, condition):
        """Only in the kernel's own region."""
        rest, leave = f"^rest{next(self._ids)}", f"^leave{next(self._ids)}"

        def step(run):
            run.active = run.active & run[condition]

        lines = [f"cf.cond_br {condition}, {rest}, {leave}", f"{leave}:", "gpu.return", f"{rest}:"]
        self.do(lines, step)
