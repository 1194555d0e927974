import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

import lowerdeck
from lowerdeck import ir
from lowerdeck.debug.reproducer import Reproducer
from lowerdeck.files import Source
from lowerdeck.pipelines.plugins import load_plugin


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("raise", "raised KeyError: 'exp'"),
        ("segfault", "crashed with SIGSEGV"),
        ("abort", "crashed with SIGABRT"),
        ("exit", "ended the process with status 1"),
        ("dangle", "crashed with SIG"),
        ("hang", "did not finish in 2 s"),
    ],
)
def test_a_crash_names_pass_and_kernel_and_replays(
    command, two_kernels, faulty_plugin, tmp_path, how, cause
):
    limit = ("--pass-timeout", 2 if how == "hang" else 60)
    passes = ("--canonicalize", f"--fail=how={how}", "--cse")
    result = command("lowerdeck-opt", two_kernels, "--plugin", faulty_plugin, *passes, *limit)
    assert result.returncode == 70
    assert f"error: pass 'fail', on kernel 'exponentiate', {cause}" in result.stderr
    [path] = tmp_path.glob("lowerdeck-crash-*.mlir")
    reproducer = Reproducer.parse(Source.read(path))
    assert reproducer.pipeline.startswith("builtin.module(fail")
    assert reproducer.pipeline.endswith(",cse)")
    assert f"lowerdeck {lowerdeck.__version__}, iree-base-compiler 3.11" in reproducer.versions
    replay = command(*shlex.split(result.stderr.partition("replay it with: ")[2]), *limit)
    assert replay.returncode == 70
    assert cause in replay.stderr


def test_a_kernel_that_is_not_outlined_is_named_by_its_place(command, repository, faulty_plugin):
    source = repository / "test/python/debug/Inputs/softmax.mlir"
    result = command("lowerdeck-opt", source, "--plugin", faulty_plugin, "--fail=how=abort")
    assert f"the kernel is the gpu.launch at {source}:6:3" in result.stderr


def test_a_reproducer_never_loads_its_plugin(command, tmp_path):
    (tmp_path / "plugin.py").write_text("open('loaded', 'w')")
    Reproducer("module {}", "mine", plugins=["plugin.py"]).save(tmp_path / "crash.mlir")
    result = command("lowerdeck-opt", "--run-reproducer", "crash.mlir")
    assert result.returncode == 1
    assert "load them with --plugin" in result.stderr
    assert not (tmp_path / "loaded").exists()


def test_a_stored_reproducer_of_format_1_replays(command, repository):
    stored = repository / "test/tools/Inputs/reproducer-format-1.mlir"
    result = command("lowerdeck-opt", "--run-reproducer", stored, check=True)
    assert "return %arg0" in result.stdout


def test_invalid_ir_is_blamed_on_its_pass(command, two_kernels, faulty_plugin):
    result = command("lowerdeck-opt", two_kernels, "--plugin", faulty_plugin, "--fail=how=invalid")
    assert result.returncode == 1
    assert "pass 'fail' made this invalid IR" in result.stderr


def test_the_library_raises_a_typed_error(two_kernels, faulty_plugin, tmp_path):
    with pytest.raises(lowerdeck.CompilerCrash) as caught:
        lowerdeck.compile(
            two_kernels,
            "gfx942",
            plugins=[faulty_plugin],
            passes="fail{how=segfault}",
            isolate=lowerdeck.Isolation(reproducer_folder=str(tmp_path)),
        )
    assert (caught.value.pass_name, caught.value.kernel) == ("fail", "exponentiate")
    assert Reproducer.parse(Source.read(caught.value.reproducer)).target == "gfx942"


def test_the_library_isolates_a_pipeline(two_kernels, faulty_plugin, tmp_path):
    load_plugin(faulty_plugin)
    isolation = lowerdeck.Isolation(reproducer_folder=str(tmp_path / "new"))
    module = ir.parse(Source.read(two_kernels))
    lowered = isolation.run(lowerdeck.Pipeline.parse("lower-to-nvvm"), module)
    assert ir.find(lowered, "llvm.func")
    assert not ir.find(module, "llvm.func")
    with pytest.raises(lowerdeck.CompilerCrash) as caught:
        isolation.run(lowerdeck.Pipeline.parse("cse,fail{how=abort}"), module)
    assert (caught.value.pass_name, caught.value.kernel) == ("fail", "exponentiate")
    assert caught.value.reproducer.startswith(str(tmp_path / "new"))


def run_as_pass(command, source, folder, statement):
    """Runs `statement`, which is line 6 of a plugin."""
    (folder / "mine.py").write_text(
        "import lowerdeck\n"
        "class Refusal(lowerdeck.Error): pass\n"
        "class Mine(lowerdeck.Pass):\n"
        "    name = 'mine'\n"
        "    def run(self, module):\n"
        f"        {statement}\n"
    )
    return command("lowerdeck-opt", source, "--plugin", "mine.py", "--mine")


def test_a_plugin_may_have_its_own_kind_of_error(command, two_kernels, tmp_path):
    result = run_as_pass(command, two_kernels, tmp_path, "raise Refusal('not today')")
    assert (result.returncode, result.stderr) == (1, "error: not today\n")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("module.walk(lambda op: 1 / 0)", "ZeroDivisionError: division by zero"),
        ("lowerdeck.ir.find(None, 'math.exp')", "AttributeError"),
    ],
)
def test_an_exception_is_reported_briefly_at_the_plugin(
    command, two_kernels, tmp_path, statement, cause
):
    message, place, _ = run_as_pass(command, two_kernels, tmp_path, statement).stderr.splitlines()
    assert message.startswith(f"error: pass 'mine' raised {cause}")
    assert "mine.py:6, in " in place


def test_isolation_changes_no_result(axpy):
    assert lowerdeck.compile(axpy, isolate=True).assembly == lowerdeck.compile(axpy).assembly
    with pytest.raises(lowerdeck.CompileError, match="<string>:1:1: error"):
        lowerdeck.compile("nonsense", isolate=True)


@pytest.mark.parametrize("chips", [["sm_90"], ["sm_90", "gfx942"]], ids=["one", "parallel"])
def test_an_interrupt_leaves_no_process(two_kernels, faulty_plugin, tmp_path, chips):
    words = ["compile", two_kernels, "--plugin", faulty_plugin, "--passes", "fail{how=hang}"]
    script = "import sys; from lowerdeck.tools.main import main; sys.exit(main())"
    with subprocess.Popen(
        [sys.executable, "-c", script, *words, "--target", *chips],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith(b"hanging")
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130
        assert b"Traceback" not in process.stdout.read()
    time.sleep(0.2)
    assert [c for c in children if c.is_running() and c.status() != psutil.STATUS_ZOMBIE] == []
