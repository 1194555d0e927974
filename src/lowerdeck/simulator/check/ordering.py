"""Which accesses happen before which.

Time is the number of accesses made so far. An access is ordered before a thread's next one if the
same thread made it, if a barrier of their common block or subgroup lies between, or if the thread
has acquired it. A vector clock for each of a million threads is out of reach, so what a thread has
acquired is a node in a graph of releases, which is searched only when the other tests fail.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from lowerdeck.simulator.batch import Batch, Threads
from lowerdeck.simulator.observer import Ordering
from lowerdeck.simulator.values import Array, group

# A node has two parents. A release also vouches for what its thread, that thread's subgroup and
# that thread's block did before three times. Node 0 is empty.
_KNOWN, _PREVIOUS, _CREATED, _LANE, _THREAD_TIME, _SUBGROUP_TIME, _BLOCK_TIME = range(7)
_FIELDS = 7
_FEW_SEARCHES = 8


class _Graph:
    def __init__(self) -> None:
        self._nodes = np.zeros((1024, _FIELDS), np.int64)
        self.count = 1

    def add(self, nodes: Array, time: int) -> Array:
        start, self.count = self.count, self.count + len(nodes)
        if self.count > len(self._nodes):
            self._nodes = np.pad(self._nodes, ((0, self.count), (0, 0)))
        self._nodes[start : self.count] = nodes
        self._nodes[start : self.count, _CREATED] = time
        return np.arange(start, self.count)

    def join(self, first: Array, second: Array, time: int) -> Array:
        joined: Array = np.maximum(first, second)
        if (both := (first != second) & (first != 0) & (second != 0)).any():
            pairs, index = np.unique(first[both] << 32 | second[both], return_inverse=True)
            nodes = np.zeros((len(pairs), _FIELDS), np.int64)
            nodes[:, _KNOWN], nodes[:, _PREVIOUS] = pairs >> 32, pairs & 0xFFFFFFFF
            joined[both] = self.add(nodes, time)[index]
        return joined

    def common_part(self, roots: Array) -> tuple[int, Array]:
        """A node that is likely to lie behind many of `roots`, and behind which of them it does."""
        part = int(self._nodes[roots, _PREVIOUS].min())
        later = self._nodes[part + 1 : roots.max() + 1, [_KNOWN, _PREVIOUS]].tolist()
        descendants = {part}
        for node, parents in enumerate(later, part + 1):
            if not descendants.isdisjoint(parents):
                descendants.add(node)
        return part, np.isin(roots, list(descendants))

    def reachable(self, root: int, after: int) -> Array:
        """The nodes behind `root` that were created after a time."""
        seen, pending = set(), [root]
        while pending:
            node = pending.pop()
            if node not in seen and self._nodes.item(node, _CREATED) > after:
                seen.add(node)
                pending += self._nodes.item(node, _KNOWN), self._nodes.item(node, _PREVIOUS)
        return self._nodes[list(seen)]


class HappensBefore:
    """For one launch. Lanes of earlier accesses count from the launch's first block."""

    def __init__(self) -> None:
        self._graph = _Graph()
        self._last_release: dict[tuple[int, int], int] = {}
        """By address, and by block unless the whole device shares the object."""

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self.first_lane = batch.first_block * batch.width
        self._block_time = np.zeros(batch.block_count, np.int64)
        self.all_synchronized = 0
        """Every block has passed a barrier since the accesses before this time."""
        self._subgroup_time = np.zeros(batch.lane_count // batch.subgroup_size, np.int64)
        self._acquires = batch.function.polls
        self._known = np.zeros(batch.lane_count, np.int64)
        # By whether their scope is the device: what a fence released, and what one would acquire.
        self._fenced: dict[bool, Array] = defaultdict(
            lambda: np.zeros((batch.lane_count, _FIELDS), np.int64)
        )
        self._observed: dict[bool, Array] = defaultdict(lambda: np.zeros_like(self._known))

    def synchronize_blocks(self, blocks: Array, time: int) -> None:
        self._block_time[blocks] = time
        self.all_synchronized = int(self._block_time.min())
        self._share(blocks, self._batch.width, time)

    def synchronize_subgroups(self, threads: Threads, time: int) -> None:
        subgroups = np.unique(threads.subgroups)
        self._subgroup_time[subgroups] = time
        self._share(subgroups, self._batch.subgroup_size, time)

    def _share(self, groups: Array, size: int, time: int) -> None:
        if not self._acquires:
            return
        by_group = self._known.reshape(-1, size)
        known = by_group[groups]
        while (width := known.shape[1]) > 1:
            half = -(-width // 2)
            known = self._graph.join(known[:, :half], known[:, -half:], time)
        by_group[groups] = known

    def fence(self, threads: Threads, ordering: Ordering, time: int) -> None:
        if ordering.scope == "subgroup":
            self.synchronize_subgroups(threads, time)
        elif self._acquires:
            for wide in {False, ordering.scope == "device"}:
                if ordering.acquires:
                    self._merge(self._known, threads, self._observed[wide][threads.lanes], time)
                if ordering.releases:
                    self._fenced[wide][threads.lanes] = self._release(threads, time)

    def atomic(
        self, threads: Threads, objects: Array, ordering: Ordering, time: int, *, writes: bool
    ) -> None:
        """`threads` take turns at `objects` in the order of their rows."""
        if not self._acquires:
            return
        wide = ordering.scope == "device"
        owners = np.full(len(threads), -1) if wide else threads.hosts + self._batch.first_block
        _, object_numbers = np.unique(objects, return_inverse=True)
        order, starts = group(
            object_numbers * self._batch.block_count + (0 if wide else threads.hosts)
        )
        threads = threads.take(order)
        keys = list(
            zip(objects[order[starts]].tolist(), owners[order[starts]].tolist(), strict=True)
        )
        lengths = np.diff(starts, append=len(threads))
        seen = np.array([self._last_release.get(key, 0) for key in keys]).repeat(lengths)
        if writes and (ordering.releases or wide in self._fenced):
            fenced = not ordering.releases
            nodes = self._fenced[wide][threads.lanes] if fenced else self._release(threads, time)
            nodes[:, _PREVIOUS] = self._graph.count - 1 + np.arange(len(threads))
            nodes[starts, _PREVIOUS] = seen[starts]
            seen = nodes[:, _PREVIOUS]
            latest = self._graph.add(nodes, time)[starts + lengths - 1]
            self._last_release.update(zip(keys, latest.tolist(), strict=True))
        self._merge(self._known if ordering.acquires else self._observed[wide], threads, seen, time)

    def _merge(self, knowledge: Array, threads: Threads, nodes: Array, time: int) -> None:
        knowledge[threads.lanes] = self._graph.join(knowledge[threads.lanes], nodes, time)

    def _release(self, threads: Threads, time: int) -> Array:
        nodes = np.zeros((len(threads), _FIELDS), np.int64)
        nodes[:, _KNOWN] = self._known[threads.lanes]
        nodes[:, _LANE] = threads.lanes + self.first_lane
        nodes[:, _THREAD_TIME] = time
        nodes[:, _SUBGROUP_TIME] = self._subgroup_time[threads.subgroups]
        nodes[:, _BLOCK_TIME] = self._block_time[threads.blocks]
        return nodes

    def unordered(self, lanes: Array, times: Array, threads: Threads) -> Array:
        """The rows whose earlier access, by `lanes` at `times`, is not ordered before `threads`."""
        batch, local = self._batch, lanes - self.first_lane
        in_block = local // batch.width == threads.blocks
        ordered = (local == threads.lanes) | (in_block & (times < self._block_time[threads.blocks]))
        if ordered.all():
            return np.empty(0, int)
        in_subgroup = local // batch.subgroup_size == threads.subgroups
        ordered |= in_subgroup & (times < self._subgroup_time[threads.subgroups])
        roots = self._known[threads.lanes]
        searched = np.flatnonzero(~ordered & (roots != 0))
        if len(np.unique(roots[searched])) > _FEW_SEARCHES:
            # Threads that took turns at one flag each know a little more than the one before.
            part, shares = self._graph.common_part(roots[searched])
            ordered[searched] = shares & self._acquired(part, lanes[searched], times[searched])
            searched = searched[~ordered[searched]]
        if len(searched):
            order, starts = group(roots[searched])
            for rows in np.split(searched[order], starts[1:]):
                ordered[rows] = self._acquired(int(roots[rows[0]]), lanes[rows], times[rows])
        return np.flatnonzero(~ordered)

    def _acquired(self, root: int, lanes: Array, times: Array) -> Array:
        nodes = self._graph.reachable(root, after=int(times.min()))
        acquired = np.zeros(len(lanes), bool)
        sizes = {
            _THREAD_TIME: 1,
            _SUBGROUP_TIME: self._batch.subgroup_size,
            _BLOCK_TIME: self._batch.width,
        }
        for field, size in sizes.items():
            # In one sorted key, a later time of the same agent is the next thing after an access.
            vouched = np.sort(np.append(nodes[:, _LANE] // size << 32 | nodes[:, field], 2**63 - 1))
            following = vouched[np.searchsorted(vouched, lanes // size << 32 | times, side="right")]
            acquired |= following >> 32 == lanes // size
        return acquired
