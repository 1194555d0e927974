"""What the simulator's tests share."""

import lowerdeck
from lowerdeck.driver.checking import check

CHIPS = ("sm_90", "gfx942", "gfx1100")
WORKGROUP = "#gpu.address_space<workgroup>"


def kernel_source(signature, body):
    """A module whose one kernel, `k`, has `%t`, `%b` and `%i` for its thread, block and both."""
    return f"""module attributes {{gpu.container_module}} {{ gpu.module @m {{
    gpu.func @k{signature} kernel {{
      %t = gpu.thread_id x %b = gpu.block_id x %i = gpu.global_id x
      %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
      {body}
      gpu.return
    }} }} }}"""


def launch(source, chip, *arrays, blocks=1, threads=32, device="sim"):
    kernel = lowerdeck.compile(source, chip, opt_level=0).kernels["k"]
    kernel.launch(*arrays, grid=(blocks, 1, 1), block=(threads, 1, 1), device=device)


def findings_of(source, chip, run, **options):
    """`run` gets the program and the device."""

    def run_specialised(program, device):
        run(program.specialised_at_any_size(), device)

    return check(source, chip, run_specialised, **options)


def check_launch(source, chip, *arrays, blocks=1, threads=32, cluster=None, **options):
    """The kinds of findings."""

    def run(program, device):
        shape = {"grid": (blocks, 1, 1), "block": (threads, 1, 1), "cluster": cluster}
        program.kernels["k"].launch(*arrays, **shape, device=device)

    return {finding.kind for finding in findings_of(source, chip, run, **options)}
