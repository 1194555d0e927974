"""What the index analysis claims of generated kernels holds in their runs."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from generated.generator import generate
from generated.kernel import PLACEMENTS
from generated.trial import launch_shape

import lowerdeck
from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import accesses_in
from lowerdeck.analysis.indexing.integers import is_integer
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.simulator.device import Simulator
from lowerdeck.simulator.observer import Observer

SEEDS = range(60)


class Addresses(Observer):
    """By source line: the first byte that each thread touched, each time that it came there."""

    def __init__(self):
        self.by_line = defaultdict(lambda: defaultdict(list))

    def accessed(self, access):
        threads = access.threads
        for lane, address in zip(threads.lanes.tolist(), access.addresses.tolist(), strict=True):
            self.by_line[threads.op.location.line][threads.batch.first_block, lane].append(address)


def line_of(op):
    return ir.source_location(op.location).line


def analysed(kernel, placement):
    """The kernel's module, and an analysis that assumes what the launch's entry would."""
    compiled = lowerdeck.compile(kernel.source, "sm_90").specialised_at_any_size().kernels["kernel"]
    entry = compiled.entry_for(*kernel.arguments(placement), **launch_shape(kernel))
    module = ir.parse(kernel.source)
    return module, IndexAnalysis(ir.kernels(module)[0], entry.preconditions)


def address_claims(kernel, placement, analysis):
    """Each claim, and whether it held."""
    addresses = Addresses()
    unoptimised = lowerdeck.compile(kernel.source, "sm_90", opt_level=0).kernels["kernel"]
    arguments, device = kernel.arguments(placement), Simulator([addresses])
    unoptimised.launch(*arguments, **launch_shape(kernel), device=device)
    # Lowering may turn an atomic or a vector access into several, at other addresses.
    accesses = [access for access in accesses_in(analysis.kernel, analysis) if not access.is_atomic]
    seen = {access: addresses.by_line[line_of(access.op)] for access in accesses}
    for access in accesses:
        starts = [visits[0] for visits in seen[access].values()]
        if access.is_one_element:
            starts = [address for visits in seen[access].values() for address in visits]
        if starts and access.alignment > access.element_bytes:
            holds = all(address % access.alignment == 0 for address in starts)
            yield f"line {line_of(access.op)} is {access.alignment}-byte aligned", holds
    for a, b in combinations((item for item in accesses if item.is_one_element), 2):
        distance = b.address.distance_from(a.address)
        if distance is not None and a.op.block == b.op.block and seen[a]:
            gaps = (np.subtract(seen[b][thread], visits) for thread, visits in seen[a].items())
            holds = all((gap == distance).all() for gap in gaps)
            yield f"line {line_of(b.op)} is {distance} bytes after line {line_of(a.op)}", holds


def integer_claims(kernel, placement, analysis):
    seen, lines = {}, kernel.source.splitlines()
    kernel.model(placement, 32, seen)
    for op in ir.walk(analysis.kernel)[1:]:
        if len(op.results) == 1 and is_integer(op.result.type):
            name = lines[line_of(op) - 1].split()[0]
            if len(values := np.concatenate(seen.get(name, [[]]))) and values.dtype != bool:
                form, numbers = analysis.signed(op.result), np.unique(values).tolist()
                yield f"{name} >= {form.low}", numbers[0] >= form.low
                yield f"{name} <= {form.high}", numbers[-1] <= form.high
                if form.divisor > 1:
                    yield (
                        f"{form.divisor} divides {name}",
                        not any(n % form.divisor for n in numbers),
                    )
            elif len(values) and (known := analysis.unsigned(op.result).known) is not None:
                yield f"{name} is {known}", (values == known).all()


def claims(seed):
    kernel, placement = generate(seed), PLACEMENTS[seed % 4 % 3]
    module, analysis = analysed(kernel, placement)
    with module.context:
        return [
            *address_claims(kernel, placement, analysis),
            *integer_claims(kernel, placement, analysis),
        ]


def test_the_analysis_never_overstates():
    made = [(seed, *claim) for seed in SEEDS for claim in claims(seed)]
    assert [(seed, claim) for seed, claim, holds in made if not holds] == []
    for kind in ("aligned", "bytes after", "divides", "<="):
        assert sum(kind in claim for _, claim, _ in made) >= 20, f"too few claims of {kind!r}"
