from itertools import product

import pytest

import lowerdeck
from lowerdeck.explain.sections.occupancy import estimate_occupancy


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["kernels/axpy_f32", "kernels/stencil_f32", "linalg/matmul_f16"])
def test_occupancy_agrees_with_the_driver(repository, name):
    from cuda.bindings import driver

    def call(function, *arguments):
        status, *results = function(*arguments)
        assert status == driver.CUresult.CUDA_SUCCESS
        return results[0] if results else None

    program = lowerdeck.compile(repository / f"benchmarks/{name}.mlir", "sm_90a")
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, 0))
    module = call(driver.cuModuleLoadData, program.binary)
    attribute, limit = driver.CUfunction_attribute, program.target.max_shared_bytes
    for entry in (entry for kernel in program.specs for entry in kernel.entries):
        function = call(driver.cuModuleGetFunction, module, entry.symbol.encode())
        opt_in = attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call(driver.cuFuncSetAttribute, function, opt_in, limit)
        registers = call(driver.cuFuncGetAttribute, attribute.CU_FUNC_ATTRIBUTE_NUM_REGS, function)
        for threads, shared in product((32, 96, 200, 256), (0, 100, 9000, 45_570, 116_000, limit)):
            query = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
            estimate = estimate_occupancy(program.target, threads, registers, shared)
            assert estimate.blocks_per_unit == call(query, function, threads, shared), entry.symbol
