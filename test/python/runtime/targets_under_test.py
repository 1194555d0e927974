"""Where the tests of this folder run: the checking simulator for each vendor, and a real GPU."""

from dataclasses import dataclass
from functools import cache

import pytest

import lowerdeck
from lowerdeck.simulator.check.checker import check


@dataclass(frozen=True)
class Machine:
    device: str
    simulated_chip: str | None = None

    def __str__(self):
        return self.simulated_chip or self.device

    @property
    def chip(self):
        if self.simulated_chip:
            return self.simulated_chip
        from lowerdeck.runtime.cuda import open_gpu

        return open_gpu(0).chip

    def compile(self, source, opt_level=2):
        return _compile(source, self.chip, opt_level)

    def run(self, work, seed=None):
        """Calls `work` with a device. On the simulator, the checker must find nothing."""
        if self.device == "cuda":
            work("cuda")
        else:
            assert [str(finding) for finding in check(work, seeds=[seed])] == []


@cache
def _compile(source, chip, opt_level):
    return lowerdeck.compile(source, chip, opt_level).specialised_at_any_size()


def _machines(*chips):
    gpu = pytest.param(Machine("cuda"), marks=pytest.mark.gpu)
    machines = [*(Machine("sim", chip) for chip in chips), gpu]
    return pytest.mark.parametrize("machine", machines, ids=str)


on_every_machine = _machines("sm_90", "gfx942", "gfx1100")
on_both_devices = _machines("sm_90")
at_every_level = pytest.mark.parametrize("opt_level", [0, 1, 2], ids="O{}".format)
