import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from lowerdeck import ir
from lowerdeck.debug.reproducer import Reproducer
from lowerdeck.files import Source
from reduction_speed import PIPELINE, large_module

INPUTS = Path(__file__).parent / "Inputs"


@pytest.fixture
def reduce(command, tmp_path):
    """Gives the reduced reproducer, and the names of the ops in it."""

    def run(*words):
        result = command("lowerdeck", "reduce", *words, "-o", "small.mlir")
        assert result.returncode == 0, result.stderr
        reproducer = Reproducer.parse(Source.read(tmp_path / "small.mlir"))
        module = ir.parse(reproducer.ir)
        return reproducer, [op.name for op in ir.walk(module)]

    return run


def test_a_native_crash_in_a_large_module(command, reduce, tmp_path):
    (tmp_path / "large.mlir").write_text(large_module(kernels=10, loops=10))
    reproducer, ops = reduce("large.mlir", "--pass-pipeline", PIPELINE)
    assert len(ops) <= 15
    assert "memref.alloc" in ops
    assert reproducer.pipeline == "builtin.module(iree-convert-to-nvvm)"
    assert command("lowerdeck-opt", "--run-reproducer", "small.mlir").returncode == 70


def test_a_crash_stays_the_same_crash(command, reduce, two_kernels, faulty_plugin, tmp_path):
    plugin = ("--plugin", faulty_plugin)
    command("lowerdeck-opt", two_kernels, *plugin, "--fail=how=abort", "--fail=how=segfault")
    [crash] = tmp_path.glob("lowerdeck-crash-*.mlir")
    reproducer, ops = reduce(crash, *plugin)
    assert reproducer.pipeline == "builtin.module(fail{how=abort})"
    assert ops.count("gpu.func") == ops.count("math.exp") == 1
    assert len(ops) <= 6


def test_a_diagnostic(reduce, repository):
    reproducer, ops = reduce(
        repository / "test/cases/shared-over-device-limit.mlir", "--target", "gfx942"
    )
    assert len(reproducer.load_pipeline()) == 1
    assert "more than the limit of 65536 on gfx942" in reproducer.failure
    assert len(ops) <= 8


def test_a_wrong_result(command, reduce, tmp_path):
    (tmp_path / "in.mlir").write_text("""gpu.module @kernels {
      gpu.func @k(%data: memref<f32>, %y: f32) kernel {
        %x = memref.load %data[] : memref<f32>
        %product = arith.mulf %x, %y : f32
        %difference = arith.subf %product, %y : f32
        %sum = arith.addf %difference, %x : f32
        memref.store %sum, %data[] : memref<f32>
        gpu.return
      }
    }""")
    words = ("--plugin", INPUTS / "planted_passes.py")
    found = ("--target", "sm_90", "-p", "cse,commute", "-o", "wrong.mlir")
    command("lowerdeck", "bisect", "in.mlir", *words, *found, "--kernel=k", "--grid=1", "--block=1")
    reproducer, ops = reduce("wrong.mlir", *words)
    assert reproducer.failure == "the pipeline changes the results"
    assert [name for name in ops if name.startswith("arith.")] == ["arith.subf"]


def test_a_script(reduce):
    _, ops = reduce(INPUTS / "softmax.mlir", "--test", "grep -q arith.divf")
    assert "arith.divf" in ops
    assert len(ops) <= 5


def test_a_script_that_crashes_the_compiler_leaves_no_reproducers(reduce, faulty_plugin, tmp_path):
    (tmp_path / "in.mlir").write_text("%x = arith.constant 1.0 : f32\n%y = math.exp %x : f32")
    script = f"lowerdeck-opt $0 --plugin {faulty_plugin} --fail 2>&1 | grep -q KeyError"
    _, ops = reduce("in.mlir", "--test", f"sh -c '{script}'")
    assert "math.exp" in ops
    assert not list(tmp_path.glob("lowerdeck-crash-*"))


@pytest.mark.parametrize("passes", ["convert-scf-to-cf", "lower-to-nvvm{opt-level=0}"])
def test_control_flow_is_straightened(command, reduce, passes):
    command("lowerdeck-opt", INPUTS / "softmax.mlir", "-p", passes, "-o", "branching.mlir")
    _, ops = reduce("branching.mlir", "--test", "grep -Eq 'divf|fdiv'")
    assert not [name for name in ops if name.endswith("br")]
    assert len(ops) <= 7


def test_text_that_does_not_parse_loses_lines(command, tmp_path):
    text = (INPUTS / "softmax.mlir").read_text().replace("math.exp", "math.exponent")
    (tmp_path / "bad.mlir").write_text(text)
    result = command("lowerdeck", "reduce", "bad.mlir", "-p", "cse", "-o", "-")
    assert Reproducer.parse(Source("-", result.stdout)).ir.split()[:3] == [
        "%weight",
        "=",
        "math.exponent",
    ]


def test_an_input_that_does_not_fail_is_refused(command, tmp_path):
    result = command("lowerdeck", "reduce", INPUTS / "softmax.mlir", "-p", "cse")
    assert result.returncode == 1
    assert "nothing to reduce" in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_interrupt_keeps_the_best_and_leaves_no_process(tmp_path):
    script = 'grep -q divf "$0" && { grep -q mulf "$0" || { touch stuck; sleep 600; }; }'
    program = "import sys; from lowerdeck.tools.main import main; sys.exit(main())"
    words = ["reduce", INPUTS / "softmax.mlir", "--test", f"sh -c '{script}'", "-j", "1"]
    with subprocess.Popen([sys.executable, "-c", program, *words], cwd=tmp_path) as process:
        while not (tmp_path / "stuck").exists():
            assert process.poll() is None
            time.sleep(0.02)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    _, alive = psutil.wait_procs(children, timeout=2)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    best = Reproducer.parse(Source.read(tmp_path / "softmax.reduced.mlir"))
    assert "divf" in best.ir
    assert "math.exp" not in best.ir or "scf.for" not in best.ir
