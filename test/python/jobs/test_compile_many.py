from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest

import lowerdeck
from lowerdeck.errors import FileError


@contextmanager
def dask_executor():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        yield client.get_executor(pure=False)


@pytest.mark.parametrize("executor", [nullcontext, dask_executor], ids=["default", "dask"])
def test_each_source_gets_a_program_or_its_own_error(
    executor, axpy, two_kernels, faulty_plugin, tmp_path
):
    with executor() as chosen:
        results = lowerdeck.compile_many(
            [axpy, "nonsense", two_kernels, tmp_path / "gone.mlir", axpy.read_text()],
            executor=chosen,
            plugins=[faulty_plugin],
            passes="fail{how=abort}",
            isolation=lowerdeck.Isolation(reproducer_folder=str(tmp_path)),
        )
    program, refused, crashed = lowerdeck.Program, lowerdeck.CompileError, lowerdeck.CompilerCrash
    assert list(map(type, results)) == [program, refused, crashed, FileError, program]
    assert results[0].assembly == lowerdeck.compile(axpy).assembly
    assert "nonsense\n^" in str(results[1])
    assert results[2].kernel == "exponentiate"


def test_targets_follow_each_other_within_a_source(axpy, two_kernels):
    results = lowerdeck.compile_many([axpy, two_kernels], ["sm_80", "gfx1100"], opt_level=0)
    found = [(len(program.kernels), program.target.chip) for program in results]
    assert found == [(1, "sm_80"), (1, "gfx1100"), (2, "sm_80"), (2, "gfx1100")]


def test_threads_may_compile_at_once(axpy):
    sources = [axpy.read_text().replace("@axpy", f"@axpy{number}") for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assemblies = pool.map(lambda source: lowerdeck.compile(source).assembly, sources)
    for number, assembly in enumerate(assemblies):
        assert f".entry axpy{number}(" in assembly
