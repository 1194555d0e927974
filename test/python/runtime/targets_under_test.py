"""Where the tests of this folder run: the checking simulator for each vendor, and a real GPU."""

from dataclasses import dataclass
from functools import cache, partial

import pytest

from lowerdeck.driver.compiler import compile
from lowerdeck.simulator.check.checker import check
from lowerdeck.simulator.check.workgroup_buffers import WorkgroupBuffers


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
        return _compile(source, self.chip, opt_level)[0]

    def check(self, source, opt_level, work, seed=None):
        """Calls `work` with a program and a device. The simulator's checker must find nothing."""
        program, buffers = _compile(source, self.chip, opt_level)
        if self.device == "cuda":
            work(program, "cuda")
        else:
            findings = check(partial(work, program), seeds=[seed], observers=[buffers])
            assert [str(finding) for finding in findings] == []


@cache
def _compile(source, chip, opt_level):
    buffers = WorkgroupBuffers()
    program = compile(source, chip, opt_level, hooks=[buffers.record])
    return program.specialised_at_any_size(), buffers


def _machines(*chips):
    gpu = pytest.param(Machine("cuda"), marks=pytest.mark.gpu)
    machines = [*(Machine("sim", chip) for chip in chips), gpu]
    return pytest.mark.parametrize("machine", machines, ids=str)


on_every_machine = _machines("sm_90", "gfx942", "gfx1100")
on_both_devices = _machines("sm_90")
at_every_level = pytest.mark.parametrize("opt_level", [0, 1, 2], ids="O{}".format)
