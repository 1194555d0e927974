"""Makes a race-free kernel, with its launch and its model, from a seed."""

from dataclasses import replace

from generated.cooperation import COOPERATION
from generated.expressions import Agreement
from generated.kernel import Kernel
from generated.scope import SLOTS, Geometry, Owned, Scope
from generated.statements import STATEMENTS, read_own


def generate(seed, omitted=frozenset(), statements=None):
    """The kernel, whose `paths` name its statements. Leaving one out does not change the others.

    Each kernel is made of a few kinds of statement, so that one which stops an optimisation is
    missing from most kernels.
    """
    kernel = Kernel(seed)
    rng, geometry = kernel.rng, Geometry(kernel)
    owned, kernel.paths = Owned(kernel, geometry), []
    cooperates = kernel.chance(0.45) or statements is not None
    kinds = rng.sample(STATEMENTS, rng.randint(2, 6)) + rng.sample(COOPERATION, 3) * cooperates
    kinds = (read_own, *(statements or kinds))
    depth = rng.choice((1, 2, 2, 3, 3))
    scope = Scope(kernel, geometry, owned, kinds, kernel.paths, omitted, geometry.leaves(), depth)

    def body(scope):
        value = scope.sequence(read_own(scope, kernel.constant(1, kernel.element)), most=3)
        scope.when_inside(lambda: scope.store(value, owned.arrays[0], owned.indices(SLOTS - 1)))

    guarded = replace(scope.under(Agreement.THREAD), is_inside=True)
    if kernel.chance(0.05):
        kernel.return_unless(scope.expressions(Agreement.BLOCK).condition())
    if cooperates or geometry.inside is None or kernel.chance(0.2):
        body(scope)
    elif kernel.chance(0.15):
        kernel.return_unless(geometry.inside)
        body(guarded)
    else:
        kernel.if_(geometry.inside, lambda: body(guarded))
    return kernel
