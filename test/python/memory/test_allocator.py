import random
from itertools import combinations
from statistics import mean

from hypothesis import given
from hypothesis import strategies as st

from lowerdeck.analysis.shared_memory.allocator import Request, allocate, peak, pool_size


@st.composite
def requests(draw, sizes):
    first = draw(st.integers(0, 30))
    alignment = 1 << draw(st.integers(0, 10))
    return Request(draw(sizes), alignment, first, first + draw(st.integers(0, 15)))


def live_together(a, b):
    return a.first <= b.last and b.first <= a.last


any_requests = st.lists(requests(st.integers(0, 5000) | st.integers(0, 2**40)), max_size=16)
small_requests = st.lists(requests(st.integers(1, 5000)), max_size=16)


@given(any_requests)
def test_live_blocks_are_aligned_and_disjoint(blocks):
    placed = list(zip(blocks, allocate(blocks), strict=True))
    assert all(offset >= 0 and offset % block.alignment == 0 for block, offset in placed)
    for (a, a_at), (b, b_at) in combinations(placed, 2):
        if live_together(a, b) and a.size and b.size:
            assert a_at + a.size <= b_at or b_at + b.size <= a_at


@given(small_requests)
def test_pool_lies_between_the_peak_and_the_padded_sum(blocks):
    size = pool_size(blocks, allocate(blocks))
    assert peak(blocks)[1] <= size <= sum(block.size + block.alignment - 1 for block in blocks)


@given(small_requests)
def test_peak_is_the_most_that_is_live_at_any_time(blocks):
    live = [sum(b.size for b in blocks if b.first <= time <= b.last) for time in range(46)]
    assert peak(blocks) == (live.index(max(live)), max(live))


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=30))
def test_blocks_that_follow_each_other_take_the_largest_size(sizes):
    blocks = [Request(size, 16, time, time) for time, size in enumerate(sizes)]
    assert allocate(blocks) == [0] * len(sizes)


def test_pools_are_within_two_percent_of_the_peak_on_average():
    rng = random.Random(0)
    ratios = []
    for _ in range(300):
        starts = [rng.randrange(60) for _ in range(rng.randint(2, 24))]
        blocks = [Request(16 * rng.randint(1, 2048), 16, s, s + rng.randrange(30)) for s in starts]
        ratios.append(pool_size(blocks, allocate(blocks)) / peak(blocks)[1])
    assert mean(ratios) < 1.02


def test_thousands_of_live_blocks_pack_tightly():
    blocks = [Request(48, 16, time, 3000 + time) for time in range(3000)]
    assert sorted(allocate(blocks)) == list(range(0, 48 * 3000, 48))
