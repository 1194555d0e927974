"""The forms of a kernel's integers and the layouts of its memrefs, worked out on demand."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from math import gcd
from typing import cast

from lowerdeck import ir
from lowerdeck.analysis import attributions, control_flow
from lowerdeck.analysis.aliases import VIEWS
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.indexing.arithmetic import Arithmetic
from lowerdeck.analysis.indexing.assumptions import INDEX_RANGE, MAX_BLOCK, Assumptions
from lowerdeck.analysis.indexing.forms import Atom, Form, power_of_two_in
from lowerdeck.analysis.indexing.integers import RULES, is_integer
from lowerdeck.analysis.indexing.views import (
    MAX_ALIGNMENT,
    Layout,
    layout_from_type,
    opaque_layout,
    view_layout,
)
from lowerdeck.analysis.memory_spaces import byte_size, element_alignment, power_of_two_above
from lowerdeck.analysis.shared_memory.buffers import WIDEST_ACCESS
from lowerdeck.runtime.spec import Precondition, Quantity

LAUNCH_IDS = ("gpu.thread_id", "gpu.block_id", "gpu.global_id", "gpu.block_dim", "gpu.grid_dim")
LANE_QUERIES = ("gpu.lane_id", "gpu.subgroup_id", "gpu.subgroup_size", "gpu.num_subgroups")
_READERS = frozenset((*RULES, *VIEWS, "arith.select", "memref.dim"))
_FOLLOWED_TYPES = (ir.IndexType, ir.IntegerType, ir.MemRefType)
_MAX_JOIN_DEPTH = 6


def axis_of(op: ir.Operation) -> int:
    """0, 1 or 2, for one of `LAUNCH_IDS`."""
    return "xyz".index(str(op.attributes["dimension"])[-2])


class IndexAnalysis:
    """Answers for one kernel. New ops may be asked about; erasing an op voids the answers."""

    def __init__(self, kernel: ir.Operation, assumed: Iterable[Precondition] = ()) -> None:
        self.kernel = kernel
        self.launch = Assumptions(kernel, assumed)
        self.math = Arithmetic()
        self._known: dict[ir.Value, Form | Layout] = {}
        self._joining: dict[ir.Value, bool] = {}
        """The joins in progress, and whether each has turned out to depend on itself."""

    def form(self, integer: ir.Value) -> Form:
        """A form that equals `integer` modulo two to the power of its width."""
        return cast(Form, self._solve(integer))

    def signed(self, integer: ir.Value) -> Form:
        return self.math.signed(self.form(integer), ir.bit_width(integer.type))

    def unsigned(self, integer: ir.Value) -> Form:
        return self.math.unsigned(self.form(integer), ir.bit_width(integer.type))

    def layout(self, memref: ir.Value) -> Layout:
        return cast(Layout, self._solve(memref))

    def address(self, memref: ir.Value, indices: Iterable[ir.Value]) -> Form:
        return self.layout(memref).address([self.form(index) for index in indices])

    def leave_open(self, values: Iterable[ir.Value]) -> None:
        """Settles that nothing is known of `values`, whatever flows into them."""
        for value in values:
            if is_integer(value.type) or isinstance(value.type, ir.MemRefType):
                self._known.setdefault(value, self._anything(value, 1))

    def trip_count(self, loop: ir.Operation) -> Form:
        """How often an `scf.for` runs. Zero or less means never."""
        start, stop, step = self.loop_bounds(loop)
        return self.math.floor_divide(stop - start - 1, step)[0] + 1

    def loop_bounds(self, loop: ir.Operation) -> tuple[Form, Form, Form]:
        exact = self.unsigned if "unsignedCmp" in loop.attributes else self.signed
        start, stop, step = (exact(loop.operands[position]) for position in range(3))
        return start, stop, step.within(1, step.high) if step.high > 0 else Form.number(1)

    def _solve(self, root: ir.Value) -> Form | Layout:
        """Operands first, without recursion: a chain may be as long as the kernel."""
        known = self._known
        if not self._joining and (found := known.get(root)) is not None:
            return found
        pending = [root]
        while pending:
            value = pending[-1]
            if value in known:
                if value in self._joining:
                    self._joining[value] = True
                pending.pop()
                continue
            op = ir.defining_op(value)
            missing = [] if op is None else [v for v in _inputs(op) if v not in known]
            if missing:
                pending += missing
                continue
            outer, self.math.origin = self.math.origin, value
            is_memref = isinstance(value.type, ir.MemRefType)
            known[value] = self._memref(value, op) if is_memref else self._integer(value, op)
            self.math.origin = outer
            pending.pop()
        return known[root]

    def _integer(self, value: ir.Value, op: ir.Operation | None) -> Form:
        bits = ir.bit_width(value.type)
        if op is None:
            if value in self.launch.parameters:
                return self.launch.scalar(value)
            loop = value.owner.owner.operation
            if loop.name == "scf.for" and value == ir.body(loop).arguments[0]:
                return self._counter(loop)
            return cast(Form, self._join(value) or self.math.unknown(bits))
        name = op.name
        if name in RULES and is_integer(op.operands[0].type if op.operands else value.type):
            form = RULES[name](self.math, op, [self.form(item) for item in op.operands], bits)
            axis = self.global_axis(form) if len(form.terms) == 2 else None
            return form if axis is None else self.launch.global_id(axis)
        if name in ("arith.constant", "index.constant"):
            return Form.number(int(op.attributes["value"].value))
        if name in LAUNCH_IDS:
            return cast(Form, getattr(self.launch, name[4:])(axis_of(op)))
        if name in LANE_QUERIES:
            return self.math.opaque(0, MAX_BLOCK)
        if name == "arith.select" and (choice := self.form(op.operands[0]).known) is not None:
            return self.form(op.operands[2 - choice % 2])
        return self._metadata(value, op) or cast(Form, self._join(value) or self.math.unknown(bits))

    def global_axis(self, form: Form) -> int | None:
        """The axis along which `form` is the thread's position in the grid, however spelt."""
        for atom in form.atoms():
            if atom.kind == "thread_id":
                axis = atom.subject[1]
                return axis if form.distance_from(self.launch.global_id(axis)) == 0 else None
        return None

    def _counter(self, loop: ir.Operation) -> Form:
        start, stop, step = self.loop_bounds(loop)
        last = max((stop.high - start.low - 1) // step.low, 0)
        iteration = Form.of(Atom(0, last, kind="iteration", origin=self.math.origin))
        counter = start + iteration * step
        unit = counter.divisor or 1
        counter = counter.within(start.low, (stop.high - 1) // unit * unit)
        return self.math.bounded(counter, ir.bit_width(loop.operands[0].type))

    def _metadata(self, value: ir.Value, op: ir.Operation) -> Form | None:
        if op.name not in ("memref.dim", "memref.extract_strided_metadata"):
            return None
        if isinstance(op.operands[0].type, ir.MemRefType):
            layout = self.layout(op.operands[0])
            if op.name != "memref.dim":
                fields = (layout.offset, *layout.sizes, *layout.strides)
                return fields[list(op.results).index(value) - 1]
            axis = self.form(op.operands[1]).known
            if axis is not None and 0 <= axis < len(layout.sizes):
                return layout.sizes[axis]
        return None

    def _memref(self, value: ir.Value, op: ir.Operation | None) -> Layout:
        type_ = value.type
        natural = element_alignment(type_.element_type)
        if value in self.launch.parameters:
            return layout_from_type(
                type_,
                self.launch.base(value, natural),
                lambda name, axis: self.launch.descriptor(cast(Quantity, name), value, axis),
            )
        if op is not None and op.name in VIEWS and isinstance(op.operands[0].type, ir.MemRefType):
            layout = view_layout(self.math, op, self.layout(op.operands[0]), self.form)
            return layout or opaque_layout(self.math, type_, natural)
        if op is not None and op.name == "memref.distinct_objects":
            return self.layout(op.operands[list(op.results).index(value)])
        if joined := self._join(value):
            return cast(Layout, joined)
        return opaque_layout(self.math, type_, max(natural, self._declared_alignment(value, op)))

    def _declared_alignment(self, buffer: ir.Value, op: ir.Operation | None) -> int:
        name = None if op is None else op.name
        if op is not None and name in ALLOCATIONS:
            stated = ir.attribute(op, "alignment", 1)
        elif op is not None and name == "memref.get_global":
            declaration = control_flow.lookup(op, "name")
            stated = 1 if declaration is None else ir.attribute(declaration, "alignment", 1)
        elif buffer in (declared := attributions.workgroup_attributions(self.kernel)):
            kind = attributions.WORKGROUP_ATTRIBUTES
            stated = attributions.stated_alignment(self.kernel, kind, declared.index(buffer))
        elif name == "gpu.dynamic_shared_memory":
            stated = 1
        else:
            return 1
        if ir.is_workgroup_memory(buffer.type):  # What the plan of workgroup memory gives it.
            is_dynamic = name == "gpu.dynamic_shared_memory"
            size = WIDEST_ACCESS if is_dynamic else byte_size(buffer.type) or 1
            stated = max(stated, min(WIDEST_ACCESS, power_of_two_above(size)))
        return power_of_two_in(stated, MAX_ALIGNMENT)

    def _join(self, value: ir.Value) -> Form | Layout | None:
        """What holds for all that flows into `value` from branches, loops and selects.

        Around a loop it guesses a divisor, and lowers it until the loop keeps it.
        """
        sources = control_flow.flows_from(value)
        if not sources or len(self._joining) >= _MAX_JOIN_DEPTH:
            return None
        if any(source.type != value.type for source in sources):
            return None
        guess, settled = MAX_ALIGNMENT, len(self._known)
        while True:
            self._known[value], self._joining[value] = self._anything(value, guess), False
            found = [self._solve(source) for source in sources]
            forms = [item.start if isinstance(item, Layout) else item for item in found]
            divisor = gcd(guess, *(form.divisor for form in forms))
            is_cyclic = self._joining.pop(value)
            if is_cyclic and divisor == guess:
                return self._known[value]
            if not is_cyclic:
                del self._known[value]
                if isinstance(value.type, ir.MemRefType):
                    return self._anything(value, divisor)
                bits = ir.bit_width(value.type)
                exact = self.math.unsigned if bits == 1 else self.math.signed
                return self.math.either([exact(form, bits) for form in forms])
            while len(self._known) > settled:
                self._known.popitem()
            guess = divisor

    def _anything(self, value: ir.Value, divisor: int) -> Form | Layout:
        if not isinstance(value.type, ir.MemRefType):
            return self.math.unknown(ir.bit_width(value.type), divisor)
        layout = opaque_layout(self.math, value.type, 1)
        return replace(layout, first=self.math.opaque(0, INDEX_RANGE[1], divisor))


def _inputs(op: ir.Operation) -> list[ir.Value]:
    """The operands that the rule for `op` will ask about."""
    if op.name not in _READERS:
        return []
    return [operand for operand in op.operands if isinstance(operand.type, _FOLLOWED_TYPES)]
