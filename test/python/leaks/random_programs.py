"""Random programs on buffers, and a concrete interpreter that tells what they really do."""

import itertools

from lowerdeck import ir

BUFFER = "memref<4xf32>"
INPUTS = list(itertools.product([0, 1], [0, 1], [0, 1, 2, 3, 5]))


class Writer:
    """Writes `@main(%p: i1, %q: i1, %n: index, %borrowed)` and the functions that it calls."""

    def __init__(self, rng, free_rate):
        self.rng, self.free_rate = rng, free_rate
        self.names = (f"%v{number}" for number in itertools.count())
        self.callees = []

    def module(self):
        functions = []
        for name in ["helper", "main"]:
            lines, scope = self.block(["%borrowed"], depth=2)
            functions.append(f"""
                func.func @{name}(%p: i1, %q: i1, %n: index, %borrowed: {BUFFER}) -> {BUFFER} {{
                  %c0 = arith.constant 0 : index
                  %c1 = arith.constant 1 : index
                  {lines}
                  return {self.rng.choice(scope)} : {BUFFER}
                }}""")
            self.callees.append(name)
        return "\n".join(functions)

    def block(self, scope, depth):
        scope, lines = list(scope), []
        kinds = ["alloc", "alloc", "use", "use", "select"] + ["call"] * len(self.callees)
        kinds += ["branch", "branch", "counted", "conditional"] * (depth > 0)
        for _ in range(self.rng.randint(1, 4)):
            kind = "free" if self.rng.random() < self.free_rate else self.rng.choice(kinds)
            name = next(self.names)
            lines.append(getattr(self, kind)(name, scope, depth - 1))
            scope += [] if kind in ("use", "free") else [name]
        return "\n".join(lines), scope

    def pick(self, scope):
        return self.rng.choice(scope[-3:])

    def flag(self):
        return self.rng.choice(["%p", "%q"])

    def yielding(self, scope, depth):
        lines, inner = self.block(scope, depth)
        return f"{{\n{lines}\nscf.yield {self.pick(inner)} : {BUFFER}\n}}"

    def alloc(self, name, scope, depth):
        return f"{name} = memref.alloc() : {BUFFER}"

    def use(self, name, scope, depth):
        return f"memref.copy {self.pick(scope)}, {self.pick(scope)} : {BUFFER} to {BUFFER}"

    def free(self, name, scope, depth):
        dealloc = f"memref.dealloc {self.pick(scope)} : {BUFFER}"
        return self.rng.choice([dealloc, f"scf.if {self.flag()} {{\n{dealloc}\n}}"])

    def select(self, name, scope, depth):
        operands = f"{self.flag()}, {self.pick(scope)}, {self.pick(scope)}"
        return f"{name} = arith.select {operands} : {BUFFER}"

    def call(self, name, scope, depth):
        operands = f"{self.flag()}, {self.flag()}, %n, {self.pick(scope)}"
        return f"{name} = func.call @helper({operands}) : (i1, i1, index, {BUFFER}) -> {BUFFER}"

    def branch(self, name, scope, depth):
        then, otherwise = self.yielding(scope, depth), self.yielding(scope, depth)
        return f"{name} = scf.if {self.flag()} -> {BUFFER} {then} else {otherwise}"

    def counted(self, name, scope, depth):
        head = f"scf.for {name}i = %c0 to %n step %c1 iter_args({name}x = {self.pick(scope)})"
        return f"{name} = {head} -> {BUFFER} {self.yielding([*scope, name + 'x'], depth)}"

    def conditional(self, name, scope, depth):
        lines, inner = self.block([*scope, f"{name}y"], depth)
        return f"""
            {name}, {name}end = scf.while ({name}x = {self.pick(scope)}, {name}i = %c0)
                : ({BUFFER}, index) -> ({BUFFER}, index) {{
              {name}more = arith.cmpi slt, {name}i, %n : index
              scf.condition({name}more) {name}x, {name}i : {BUFFER}, index
            }} do {{
            ^bb0({name}y: {BUFFER}, {name}j: index):
              {lines}
              {name}next = arith.addi {name}j, %c1 : index
              scf.yield {self.pick(inner)}, {name}next : {BUFFER}, index
            }}"""


class Buffer:
    def __init__(self, address):
        self.address = address


class Machine:
    """Runs a function once. `faults` then holds "leak", "double free" and "use after free"."""

    def __init__(self, module, entry, inputs):
        self.functions = {ir.symbol_name(op): op for op in ir.find(module, "func.func")}
        self.live, self.faults, borrowed = set(), set(), Buffer(-1)
        self.freed = set()
        returned = self.region(self.functions[entry], 0, [*inputs, borrowed], {})
        if self.live - set(returned):
            self.faults.add("leak")

    def access(self, buffers):
        if self.freed & set(buffers):
            self.faults.add("use after free")

    def region(self, owner, index, arguments, values):
        if not len(owner.regions[index].blocks):
            return []
        block = ir.body(owner, index)
        while True:
            values.update(zip(block.arguments, arguments, strict=True))
            *ops, end = ir.ops_in(block)
            for op in ops:
                results = self.step(op, [values[value] for value in op.operands], values)
                values.update(zip(op.results, results or [], strict=True))
            arguments = [values[value] for value in end.operands]
            if end.name == "cf.br":
                block = end.successors[0]
            elif end.name == "cf.cond_br":
                taken, split = arguments[0], 1 + len(end.successors[0].arguments)
                block = end.successors[0 if taken else 1]
                arguments = arguments[1:split] if taken else arguments[split:]
            else:
                self.access(arguments if end.name == "func.return" else [])
                return arguments

    def step(self, op, operands, values):
        match op.name, operands:
            case "arith.constant", _:
                return [int(ir.attribute(op, "value"))]
            case "arith.addi", [a, b]:
                return [a + b]
            case "arith.andi" | "arith.ori" | "arith.xori", [a, b]:
                return [{"andi": a & b, "ori": a | b, "xori": a ^ b}[op.name[6:]]]
            case "arith.cmpi", [a, b]:
                return [int([a == b, a != b, a < b][ir.attribute(op, "predicate")])]
            case "arith.select", [condition, a, b]:
                return [a if condition else b]
            case "memref.alloc", _:
                # Like malloc, it hands out a freed address again.
                taken = {buffer.address for buffer in self.live}
                self.live.add(buffer := Buffer(min(set(range(len(taken) + 1)) - taken)))
                return [buffer]
            case "memref.dealloc", [buffer]:
                self.faults |= {"double free"} if buffer in self.freed else set()
                self.freed.add(buffer)
                self.live.discard(buffer)
            case "memref.copy", _:
                self.access(operands)
            case "memref.cast" | "memref.extract_strided_metadata", [buffer]:
                return [buffer] + [0] * (len(op.results) - 1)
            case "memref.extract_aligned_pointer_as_index", [buffer]:
                return [buffer.address]
            case "func.call", _:
                return self.region(self.functions[ir.attribute(op, "callee")], 0, operands, {})
            case "scf.if", [condition]:
                return self.region(op, 0 if condition else 1, [], values)
            case "scf.for", [start, stop, step, *carried]:
                for index in range(start, stop, step):
                    carried = self.region(op, 0, [index, *carried], values)
                return carried
            case "scf.while", carried:
                while (passed := self.region(op, 0, carried, values))[0]:
                    carried = self.region(op, 1, passed[1:], values)
                return passed[1:]
            case _:
                raise NotImplementedError(op.name)
        return None


def faults_of(module, entry):
    return set().union(*(Machine(module, entry, inputs).faults for inputs in INPUTS))
