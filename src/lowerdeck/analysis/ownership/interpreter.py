"""Runs a function on all its paths at once: blocks, structured branches and loops."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from lowerdeck import ir
from lowerdeck.analysis.control_flow import CONDITIONALS, COUNTED_LOOPS, SCOPES
from lowerdeck.analysis.ownership.branches import (
    BlockGraph,
    Flow,
    GraphRun,
    case_outcomes,
    merge_flows,
    rounds_needed,
)
from lowerdeck.analysis.ownership.calls import Call, Summary
from lowerdeck.analysis.ownership.conditions import ALWAYS, NEVER, Condition
from lowerdeck.analysis.ownership.copies import Copies
from lowerdeck.analysis.ownership.effects import Effects, is_known
from lowerdeck.analysis.ownership.model import (
    Abstract,
    Address,
    Comparison,
    Counter,
    Event,
    History,
    Opaque,
    Owner,
    Place,
    Reference,
    Token,
    Visit,
    is_buffer,
)
from lowerdeck.analysis.ownership.scalars import evaluate_scalar
from lowerdeck.analysis.ownership.state import Iteration, State

_RUN_ONCE = (*SCOPES, "gpu.launch", "vector.mask")
_CARRYING_LOOPS = (*COUNTED_LOOPS, "sparse_tensor.foreach")
_RETURNS = ("func.return", "gpu.return")
_CONSTANT_MAP = re.compile(r"affine_map<\(\) -> \((-?\d+)\)>")


class Interpreter:
    def __init__(
        self,
        state: State,
        copies: Copies | None,
        summary_of: Callable[[ir.Operation], Summary | None],
    ) -> None:
        self._state = state
        self._effects = Effects(state, copies)
        self._summary_of = summary_of
        self._places: dict[tuple[ir.Operation, int], Place] = {}
        self._graphs: dict[Place, BlockGraph] = {}

    def run(self) -> Summary:
        state, function = self._state, self._state.function
        arguments = [
            Reference.to(state.allocate(function, Owner.CALLER))
            if is_buffer(type_)
            else state.unknown(type_, function)
            for type_ in ir.body(function).arguments.types
        ]
        results = self._run_region(function, 0, arguments)
        # The end of a loop may have ruled out paths that looked possible within it.
        state.misuses = [misuse for misuse in state.misuses if misuse.paths.is_possible()]
        if results is None:
            results = [Reference({}) for _ in ir.attribute(function, "function_type").results]
        return Summary(arguments, results, state.has_runtime_library)

    def _run_region(
        self, op: ir.Operation, index: int, known: Sequence[Abstract] = (), is_arm: bool = False
    ) -> list[Abstract] | None:
        """What the region yields. `known` are the last of its arguments."""
        state, outer, region = self._state, self._state.place, op.regions[index]
        blocks = len(region.blocks)
        if (op, index) not in self._places:
            place = self._places[op, index] = Place(outer, op, region.blocks[0] if blocks else None)
            if is_arm:
                outer.arms.append((state.time, place))
            if blocks > 1:
                self._graphs[place] = BlockGraph(region, place)
        place = self._places[op, index]
        if place.block is None:
            place.visits.append(Visit(state.path, state.time))
            return []
        types = place.block.arguments.types
        arguments = [
            *(state.unknown(type_, op) for type_ in types[: len(types) - len(known)]),
            *known,
        ]
        was_redefining, state.redefining = state.redefining, False
        if blocks > 1:
            yielded = GraphRun(state, self._graphs[place], self._run_block).run(arguments)
        else:
            yielded = self._run_block(place, arguments)
        state.place, state.redefining = outer, was_redefining
        return yielded

    def _run_block(self, place: Place, arguments: Sequence[Abstract]) -> list[Abstract]:
        """The operands of the block's terminator."""
        state, block = self._state, place.block
        assert block is not None
        state.tick()
        state.place, visit = place, Visit(state.path, state.time)
        for value, content in zip(block.arguments, arguments, strict=True):
            state.define(value, content, place.branch)
        ops = ir.ops_in(block)
        if not ops:
            return []
        place.visits.append(visit)
        for op in ops[:-1]:
            self._run_op(op)
            visit.op_ends.append(state.time)
        return self._run_terminator(ops[-1])

    def _run_terminator(self, op: ir.Operation) -> list[Abstract]:
        state = self._state
        if len(op.regions) or not (op.name in _RETURNS or is_known(op)):
            self._run_op(op)
        state.tick()
        operands = [state[value] for value in op.operands]
        for operand in operands:
            state.mention(operand, op)
            if isinstance(operand, Address):
                state.doubt(operand, op, "its address is passed on here")
        if op.name in _RETURNS:
            state.returns.append(Event(state.time, state.path, op))
            for reference in (item for item in operands if isinstance(item, Reference)):
                state.hand_back(reference, op)
        return operands

    def _run_op(self, op: ir.Operation) -> None:
        state, first_mention = self._state, len(self._state.mentioned)
        state.tick()
        operands = [state[value] for value in op.operands]
        scalar = evaluate_scalar(state, op, operands)
        for operand in operands:
            state.mention(operand, op)
            if isinstance(operand, Address) and not isinstance(scalar, Condition):
                state.doubt(operand, op, "its address is passed on here")
        results = [scalar] if scalar is not None else self._evaluate(op, operands)
        state.tick()
        values = list(op.results)
        for value, content in zip(values, results, strict=True):
            if not isinstance(content, Token):
                state.define(value, content, op)
        forwards_tokens = op.name.startswith(("scf.", "affine.", "arith."))
        if not forwards_tokens:
            results = self._synchronize(op, operands, results, first_mention)
        for value, content in zip(values, results, strict=True):
            if isinstance(content, Token):
                state.define(value, content, op)

    def _synchronize(
        self, op: ir.Operation, operands: list[Abstract], results: list[Abstract], first: int
    ) -> list[Abstract]:
        """An op that yields a token holds what it mentions; any other waits for its tokens."""
        state = self._state
        dependencies = [operand for operand in operands if isinstance(operand, Token)]
        if any(isinstance(result, Token) for result in results):
            token = state.issue([(ALWAYS, item) for item in dependencies], state.mentioned[first:])
            return [token if isinstance(result, Token) else result for result in results]
        for dependency in dependencies:
            state.wait(dependency, op)
        return results

    def _evaluate(self, op: ir.Operation, operands: list[Abstract]) -> list[Abstract]:
        name = op.name
        if name == "func.call" and (summary := self._summary_of(op)):
            return Call(self._state, self._effects, op, summary).apply()
        if not len(op.regions):
            return self._effects.apply(op, operands)
        if name in CONDITIONALS:
            results = self._run_branch(op)
        elif name in _CARRYING_LOOPS:
            results = self._run_loop(op, 0, self._carried(op, len(op.results)))
        elif name == "scf.while":
            results = self._run_while(op)
        elif name in _RUN_ONCE:
            results = self._run_region(op, 0)
        else:
            return self._run_other(op, operands)
        if results is None or len(results) != len(op.results):
            return [self._state.unknown(type_, op) for type_ in op.results.types]
        return results

    def _run_branch(self, op: ir.Operation) -> list[Abstract] | None:
        state = self._state
        if op.name == "scf.index_switch":
            outcomes = case_outcomes(state, op, ir.attribute(op, "cases"))
        else:
            taken = (
                state.condition(op.operands[0]) if op.name == "scf.if" else state.logic.unknown()
            )
            outcomes = [
                (taken, "the condition is true here"),
                (~taken, "the condition is false here"),
            ]
        alternatives = []
        for outcome, description in outcomes:
            state.decide(outcome, op, description)
        for index, (outcome, _) in enumerate(outcomes):
            with state.only_on(outcome):
                if state.path is not NEVER:
                    alternatives.append((outcome, self._run_region(op, index, is_arm=True) or []))
        return state.merge(alternatives)

    def _carried(self, op: ir.Operation, count: int) -> list[Abstract]:
        """A loop's initial values. Numbers differ by iteration, so their first value is dropped."""
        state, total = self._state, len(op.operands)
        for value in list(op.operands)[: total - count]:
            state.use(state.reference(value), op)
        initial = [self._effects.forwarded(op, number) for number in range(total - count, total)]
        return [Opaque() if isinstance(content, int | Counter) else content for content in initial]

    @contextmanager
    def _iteration(self) -> Iterator[Callable[[Sequence[Abstract], Sequence[Abstract]], bool]]:
        """Gives a test of whether a further iteration would only repeat this one."""
        state, outer = self._state, self._state.iteration
        state.tick()
        start, first_mention, first_release = state.time, len(state.mentioned), len(state.released)
        state.iteration = Iteration(start, state.logic.variable_count)

        def repeats(before: Sequence[Abstract], after: Sequence[Abstract]) -> bool:
            pairs = zip(before, after, strict=True)
            if any(old != new and isinstance(old, Reference | Condition) for old, new in pairs):
                return False
            if any(allocation.born < start for allocation in state.released[first_release:]):
                return False
            for allocation in dict.fromkeys(state.mentioned[first_mention:]):
                if allocation.born < start:  # The next iteration needs it again.
                    state.mention(Reference.to(allocation), state.place.branch)
            return True

        yield repeats
        state.iteration = outer

    def _run_loop(
        self, op: ir.Operation, index: int, initial: list[Abstract], is_carried: bool = True
    ) -> list[Abstract]:
        state, carried, running = self._state, initial, ALWAYS
        alternatives = [(ALWAYS, initial)]
        rounds = rounds_needed(op.results.types if is_carried else ())
        treats_first_apart = False
        for done in range(rounds + 1):
            if done == rounds and not treats_first_apart:
                break
            enters = self._enters(op, done, rounds + treats_first_apart)
            with state.only_on(running):
                state.decide(enters, op, "the loop runs again" if done else "the loop is entered")
                state.decide(~enters, op, "the loop ends" if done else "the loop does not run")
            running &= enters
            if state.path & running is NEVER:
                break
            counters = self._count(op, done, enters) if op.name == "scf.for" else []
            with state.only_on(running), self._iteration() as repeats:
                yielded = self._run_region(op, index, [*counters, *carried]) or []
                if not is_carried:
                    for content in yielded:
                        state.doubt(content, op, f"it is yielded to '{op.name}'")
                    yielded = carried
                treats_first_apart |= any(counter.is_tested for counter in counters)
                is_last = (done or not treats_first_apart) and repeats(carried, yielded)
            carried = [Opaque() if isinstance(item, int | Opaque) else item for item in yielded]
            alternatives.insert(0, (running, carried))
            if is_last:
                break
        return state.merge(alternatives)

    def _count(self, loop: ir.Operation, done: int, enters: Condition) -> list[Counter]:
        """The counter of the next iteration. Notes the tests that a dealloc could make of it."""
        state, (start, stop, *_) = self._state, loop.operands
        counter = Counter(state.number(start), ALWAYS if done else NEVER)
        if not done:
            entered = Comparison("ult" if "unsignedCmp" in loop.attributes else "slt", start, stop)
            state.flags.setdefault(loop, History(entered, state.place)).add(state.time, enters)
        repeats = Comparison("ne", ir.body(loop).arguments[0], start)
        history = state.repeats.setdefault(loop, History(repeats, state.place))
        history.add(state.time, counter.repeats)
        return [counter]

    def _enters(self, op: ir.Operation, done: int, rounds: int) -> Condition:
        """Whether the loop runs again after `done` iterations. Only `rounds` are followed."""
        state = self._state
        match self._bounds(op):
            case [int() as start, int() as stop, int() as step] if step > 0:
                trips = -((start - stop) // step)
                if trips <= rounds or done < 2:
                    return ALWAYS if done < trips else NEVER
            case [start, stop, _] if done == 0:
                return state.logic.compare("lt", start, stop, "unsignedCmp" in op.attributes)
        return state.logic.unknown()

    def _bounds(self, op: ir.Operation) -> list[Opaque | int]:
        if op.name == "scf.for":
            return [self._state.number(value) for value in list(op.operands)[:3]]
        if op.name == "affine.for":
            maps = (str(op.attributes[name]) for name in ("lowerBoundMap", "upperBoundMap"))
            bounds = [
                int(found[1]) if (found := _CONSTANT_MAP.fullmatch(text)) else Opaque()
                for text in maps
            ]
            return [*bounds, ir.attribute(op, "step")]
        return []

    def _run_while(self, op: ir.Operation) -> list[Abstract] | None:
        state, entry, exits = self._state, self._state.path, []
        carried = self._carried(op, len(op.operands))
        is_last = False
        for remaining in range(rounds_needed([value.type for value in op.operands]), -1, -1):
            with self._iteration() as repeats:
                proceeds, *passed = self._run_region(op, 0, carried) or []
                assert isinstance(proceeds, Condition)
                state.decide(proceeds, op, "the loop goes on")
                state.decide(~proceeds, op, "the loop ends")
                if (leaving := state.path - proceeds) is not NEVER:
                    exits.append(Flow(leaving, passed))
                state.path &= proceeds
                if state.path is NEVER or is_last or not remaining:
                    break
                with self._iteration():
                    yielded = self._run_region(op, 1, passed) or []
                is_last = repeats(carried, yielded)
                carried = [
                    Opaque() if isinstance(item, int | Counter) else item for item in yielded
                ]
        state.path.rule_out()
        state.path = entry
        return merge_flows(state, exits).values if exits else None

    def _run_other(self, op: ir.Operation, operands: list[Abstract]) -> list[Abstract]:
        """Each region may run any number of times; those of a foreign op, at any time."""
        state, start, first_mention = self._state, self._state.time, len(self._state.mentioned)
        results = self._effects.apply(op, operands)
        for index in range(len(op.regions)):
            self._run_loop(op, index, results if op.name == "scf.forall" else [], is_carried=False)
        if not is_known(op):
            for allocation in state.mentioned[first_mention:]:
                if allocation.born < start:
                    state.doubt(Reference.to(allocation), op, f"'{op.name}' captures it")
        return results
