"""Regions of several blocks: the flow along `cf` branches, with each cycle run a few times."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.ownership import graphs
from lowerdeck.analysis.ownership.conditions import ALWAYS, NEVER, Condition, any_of
from lowerdeck.analysis.ownership.model import Abstract, Place, Visit, is_buffer
from lowerdeck.analysis.ownership.state import State


@dataclass
class Flow:
    """Control, and the values that it carries, on its way into a block or out of a region."""

    paths: Condition
    values: list[Abstract]


def rounds_needed(carried: Sequence[ir.Type]) -> int:
    """Enough iterations for a buffer to pass through every carried value, and to be freed twice."""
    return max(2, 1 + sum(map(is_buffer, carried)))


def merge_flows(state: State, flows: Sequence[Flow]) -> Flow:
    reached = any_of(flow.paths for flow in flows)
    return Flow(reached, state.merge([(flow.paths.given(reached), flow.values) for flow in flows]))


def case_outcomes(
    state: State, op: ir.Operation, cases: Sequence[int]
) -> list[tuple[Condition, str]]:
    """The default of a switch on `op`'s first operand, then each case."""
    selector, unmatched, outcomes = state[op.operands[0]], ALWAYS, []
    for case in cases:
        if isinstance(selector, Condition):
            matches = selector if case else ~selector
        else:
            matches = state.logic.compare(
                "eq", state.number(op.operands[0]), case, is_unsigned=False
            )
        outcomes.append((unmatched & matches, f"case {case} is taken here"))
        unmatched -= matches
    return [(unmatched, "the default case is taken here"), *outcomes]


class BlockGraph:
    """The blocks of one region, numbered, and the places that they and their edges are."""

    def __init__(self, region: ir.Region, entry: Place) -> None:
        self.blocks = list(region.blocks)
        numbers = {block: number for number, block in enumerate(self.blocks)}
        self.successors = {
            number: [numbers[target] for target in ir.terminator(block).successors]
            for block, number in numbers.items()
        }
        predecessors = graphs.predecessors_of(self.successors)
        order = graphs.postorder([0], self.successors, set(self.successors))[::-1]
        self.schedule = graphs.schedule(order, self.successors, predecessors)
        dominators = graphs.immediate_dominators(order, predecessors)
        self.places = {0: entry}
        self.edges: dict[tuple[int, int], Place] = {}
        for number in order[1:]:
            parent = self.places[dominators[number]]
            self.places[number] = Place(parent, entry.branch, self.blocks[number])
            parent.dominated.append(self.places[number])
        for number, place in self.places.items():
            targets = self.successors[number]
            for index, target in enumerate(targets):
                if len(targets) > 1 and len(predecessors[target]) > 1:
                    edge = Place(place, ir.terminator(self.blocks[number]), None, index)
                    self.edges[number, index] = edge
                    place.dominated.append(edge)


class GraphRun:
    def __init__(
        self,
        state: State,
        graph: BlockGraph,
        run_block: Callable[[Place, Sequence[Abstract]], list[Abstract]],
    ) -> None:
        self._state, self._graph, self._run_block = state, graph, run_block
        self._waiting: dict[int, list[Flow]] = defaultdict(list)
        self._sent: list[tuple[int, Flow]] = []
        self._exits: list[Flow] = []

    def run(self, arguments: Sequence[Abstract]) -> list[Abstract] | None:
        """What the region yields, or None if it never ends."""
        state, entry = self._state, self._state.path
        self._waiting[0].append(Flow(entry, list(arguments)))
        self._run_all(self._graph.schedule)
        state.path = entry
        return merge_flows(state, self._exits).values if self._exits else None

    def _run_all(self, schedule: Sequence[int | graphs.Cycle[int]]) -> None:
        for item in schedule:
            if isinstance(item, graphs.Cycle):
                self._run_cycle(item)
            elif flows := self._waiting.pop(item, None):
                self._run_one(item, merge_flows(self._state, flows))

    def _run_cycle(self, cycle: graphs.Cycle[int]) -> None:
        state, header, first_sent = self._state, cycle.schedule[0], len(self._sent)
        assert isinstance(header, int)
        was_redefining, state.redefining = state.redefining, True
        # One more round than the body needs, since the exit may be at the top.
        for _ in range(rounds_needed(self._graph.blocks[header].arguments.types) + 1):
            self._run_all(cycle.schedule)
        state.redefining = was_redefining
        unfinished = any_of(
            flow.paths for member in cycle.members for flow in self._waiting.pop(member, ())
        )
        unfinished.rule_out()
        leaving = [flow for target, flow in self._sent[first_sent:] if target not in cycle.members]
        if leaving:
            # Sending the impossible paths along keeps the loop out of all later conditions.
            leaving[-1].paths |= unfinished

    def _run_one(self, number: int, flow: Flow) -> None:
        state, graph = self._state, self._graph
        state.path = flow.paths
        operands = self._run_block(graph.places[number], flow.values)
        branch, targets = ir.terminator(graph.blocks[number]), graph.successors[number]
        if branch.name.endswith(".unreachable"):
            state.path.rule_out()
        elif not targets:
            self._exits.append(Flow(state.path, operands))
        counts = [len(graph.blocks[target].arguments) for target in targets]
        start = len(operands) - sum(counts)
        for index, (outcome, description) in enumerate(self._outcomes(branch, len(targets))):
            passed = Flow(state.path & outcome, operands[start : start + counts[index]])
            start += counts[index]
            state.decide(outcome, branch, description)
            if passed.paths is not NEVER:
                self._waiting[targets[index]].append(passed)
                self._sent.append((targets[index], passed))
                if edge := graph.edges.get((number, index)):
                    edge.visits.append(Visit(passed.paths, state.time))

    def _outcomes(self, branch: ir.Operation, count: int) -> list[tuple[Condition, str]]:
        state = self._state
        if branch.name in ("cf.cond_br", "llvm.cond_br"):
            taken = state.condition(branch.operands[0])
            return [(taken, "the condition is true here"), (~taken, "the condition is false here")]
        if branch.name == "cf.switch" and count > 1:
            cases = ir.DenseIntElementsAttr(branch.attributes["case_values"])
            return case_outcomes(state, branch, [int(cases[i]) for i in range(len(cases))])
        outcomes, remaining = [], ALWAYS
        for index in range(count):
            taken = remaining if index == count - 1 else remaining & state.logic.unknown()
            outcomes.append((taken, f"successor {index} is taken here"))
            remaining -= taken
        return outcomes
