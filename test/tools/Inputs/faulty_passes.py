"""Passes that fail in each way that a pass can, on kernels that hold a `math.exp`."""

import ctypes
import os
import time
from dataclasses import dataclass

import lowerdeck
from lowerdeck import ir


@dataclass(frozen=True)
class Fail(lowerdeck.Pass):
    """Fails on math.exp."""

    name = "fail"
    how: str = lowerdeck.option("raise", "raise, segfault, abort, exit, dangle, hang or invalid.")

    def run(self, module):
        for op in ir.find(module, "math.exp"):
            if self.how == "segfault":
                ctypes.string_at(8)
            elif self.how == "abort":
                os.abort()
            elif self.how == "exit":
                os._exit(1)
            elif self.how == "dangle":
                op.erase()
            elif self.how == "hang":
                print("hanging", os.getpid(), flush=True)
                time.sleep(600)
            elif self.how == "invalid":
                op.move_before(ir.defining_op(op.operands[0]))
            else:
                raise KeyError("exp")
