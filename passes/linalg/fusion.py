"""Joins nests with those that made their inputs, so that values pass in registers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.passes.linalg import buffers, expr
from lowerdeck.passes.linalg.buffers import Sizes
from lowerdeck.passes.linalg.expr import Element, Loop, Number
from lowerdeck.passes.linalg.nest import Nest, Store
from lowerdeck.passes.linalg.products import match_product

_LOOK_BACK = 16
_MAX_MEMBERS = 48
_MAX_BUFFERS = 24
"""These bound compile time, and keep a kernel's arguments within the 4 KiB that CUDA allows."""


@dataclass
class Group:
    nest: Nest
    members: frozenset[Nest]
    """The nests that were joined."""
    anchor: ir.Operation
    """The last op among them: the launch takes its place."""
    frees: list[ir.Operation] = field(default_factory=list)
    """The deallocations that must follow the launch."""


class Fuser:
    """Groups the nests of a stretch of host code in which nothing else touches memory."""

    def __init__(
        self,
        sizes: Sizes,
        readers: Mapping[ir.Value, Set[Nest]],
        runs_well: Callable[[Nest], bool],
    ) -> None:
        """`readers` has the buffers that only nests use, with the nests that read each."""
        self.groups: list[Group] = []
        self._sizes = sizes
        self._readers = readers
        self._runs_well = runs_well
        self._origins = cache(origins)
        self._apart: set[frozenset[ir.Value]] = set()

    def add(self, nest: Nest, anchor: ir.Operation) -> None:
        if nest.reductions:  # Its result would be undefined if it overlapped an input.
            pairs = map(frozenset, product(nest.reads, nest.writes))
            self._apart.update(pair for pair in pairs if len(pair) == 2)
        group = Group(nest, frozenset([nest]), anchor)
        while (joined := self._absorb_a_producer(group)) is not None:
            group = joined
        self.groups.append(group)

    def add_free(self, dealloc: ir.Operation) -> None:
        if self.groups:
            self.groups[-1].frees.append(dealloc)

    def _absorb_a_producer(self, consumer: Group) -> Group | None:
        for position in reversed(range(len(self.groups))[-_LOOK_BACK:]):
            producer, *between = self.groups[position:]
            if producer.nest.writes.isdisjoint(consumer.nest.reads | consumer.nest.writes):
                continue
            if any(self._conflict(producer.nest, other.nest) for other in between):
                continue
            members = producer.members | consumer.members
            nest = self._fuse(producer.nest, consumer.nest, members)
            if nest is not None:
                frees = [free for group in (producer, *between, consumer) for free in group.frees]
                for group in between:
                    group.frees = []
                del self.groups[position]
                return Group(nest, members, consumer.anchor, frees)
        return None

    def _fuse(self, producer: Nest, consumer: Nest, members: frozenset[Nest]) -> Nest | None:
        if producer.ordered or consumer.ordered or len(members) > _MAX_MEMBERS:
            return None
        renaming = self._align_loops(producer, consumer)
        if renaming is None:
            return None
        renamed = consumer.rewritten(expr.substitution(renaming))
        if not self._touch_in_step(producer, renamed):
            return None

        produced = {store.target: store.value for store in producer.stores}
        values = expr.rewrite(renamed.values, expr.substitution(produced))
        kept = [store for store in producer.stores if store.target not in renamed.targets]
        reduced = dict.fromkeys(
            [*producer.reduced, *(renaming.get(n, n) for n in consumer.reduced)]
        )
        loops = dict.fromkeys([*(renaming.get(n, n) for n in consumer.loops), *producer.loops])
        fused = Nest(
            parallel=tuple(loop for loop in loops if loop not in reduced),
            reduced=tuple(reduced),
            stores=(*kept, *map(Store, renamed.targets, values)),
            location=(producer if producer.reduced else consumer).location,
            requests=producer.requests + consumer.requests,
        )
        fused = self._without_dead_stores(fused, members)
        if not _is_well_formed(fused) or len(fused.reads | fused.writes) > _MAX_BUFFERS:
            return None
        if match_product(producer) or match_product(consumer):
            return fused if match_product(fused) else None
        return fused if self._runs_well(fused) else None

    def _align_loops(self, producer: Nest, consumer: Nest) -> dict[Loop, Loop] | None:
        """The producer's loop for each loop of the consumer that has one."""
        targets = {target.buffer: target for target in producer.targets}
        renaming: dict[Loop, Loop] = {}
        for access in consumer.accesses:
            if access.buffer not in targets:
                continue
            for ours, theirs in zip(access.operands, targets[access.buffer].operands, strict=True):
                if isinstance(ours, Loop) and isinstance(theirs, Loop):
                    same_size = self._sizes.same(ours.size, theirs.size)
                    if not same_size or renaming.setdefault(ours, theirs) is not theirs:
                        return None
                elif not (isinstance(ours, Number) and ours == theirs):
                    return None
        # The next step of a row-wise chain walks the row that the last step reduced.
        for theirs in producer.reduced:
            alike = (n for n in consumer.loops if self._sizes.same(n.size, theirs.size))
            match = next((loop for loop in alike if loop not in renaming), None)
            if match is not None and theirs not in renaming.values():
                renaming[match] = theirs
        return renaming if len(set(renaming.values())) == len(renaming) else None

    def _touch_in_step(self, producer: Nest, consumer: Nest) -> bool:
        """Whether each element that both nests touch is touched at the same step by both."""
        pairs: list[tuple[Element, Element]] = [
            *product(producer.targets, consumer.accesses),
            *product(producer.loads, consumer.targets),
        ]
        return not (
            any(a != b and self._may_overlap([a.buffer], [b.buffer]) for a, b in pairs)
            or self._may_overlap(producer.captured_buffers, consumer.writes)
            or self._may_overlap(consumer.captured_buffers, producer.writes)
        )

    def _conflict(self, first: Nest, second: Nest) -> bool:
        """Whether the order of two nests matters."""
        return (
            bool(first.effects or second.effects)
            or self._may_overlap(first.writes, second.reads | second.writes)
            or self._may_overlap(first.reads, second.writes)
        )

    def _may_overlap(self, these: Iterable[ir.Value], those: Iterable[ir.Value]) -> bool:
        return any(
            frozenset(pair) not in self._apart and buffers.may_overlap(*map(self._origins, pair))
            for pair in product(these, those)
        )

    def _without_dead_stores(self, nest: Nest, members: frozenset[Nest]) -> Nest:
        def is_live(buffer: ir.Value) -> bool:
            private = buffer in self._readers
            return not (private and self._readers[buffer] <= members and buffer not in nest.reads)

        live = tuple(store for store in nest.stores if is_live(store.target.buffer))
        return replace(nest, stores=live)


def _is_well_formed(nest: Nest) -> bool:
    spans = (set(nest.parallel), set(nest.loops))
    return (
        all(target.loops in spans for target in nest.targets)
        and all(set(total.operands[1:]) == set(nest.reduced) for total in nest.reductions)
        and bool(nest.reductions) == bool(nest.reduced)
    )
