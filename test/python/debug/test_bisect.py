import shlex
from pathlib import Path

import pytest

from lowerdeck import Pipeline
from lowerdeck.debug.bisection.search import bisect, compare_pipelines
from lowerdeck.debug.bisection.snapshots import Runner
from lowerdeck.debug.experiment import Experiment
from lowerdeck.files import Source
from lowerdeck.pipelines.plugins import load_plugin
from lowerdeck.pipelines.vendors import lowering_for
from lowerdeck.runtime.invocation import Invocation

INPUTS = Path(__file__).parent / "Inputs"
SOFTMAX = Source("softmax.mlir", (INPUTS / "softmax.mlir").read_text())
RACY = Source("racy.mlir", SOFTMAX.content.replace("gpu.barrier", ""))

load_plugin(INPUTS / "planted_passes.py")
load_plugin(INPUTS / "raw_passes.py")


@pytest.fixture(scope="module")
def runner():
    return Runner(Experiment("sm_90", Invocation()))


def lowering_with(text, after):
    """The lowering with `text` behind the pass called `after`, and the number that it gets."""
    lowering = lowering_for("sm_90", opt_level=1).build()
    place = [step.name for step in lowering].index(after) + 1
    return Pipeline.of(lowering[:place], Pipeline.parse(text), lowering[place:]), place + 1


def noted(verdict, words):
    """The source line of the note that says `words`."""
    [note] = [note for note in verdict.notes if words in note.message]
    return SOFTMAX.content.splitlines()[note.location.line - 1]


@pytest.mark.parametrize(
    ("fault", "after", "effect", "line"),
    [
        ("swap-subtraction", "outline-kernels", "changes the results", "arith.subf"),
        ("wrong-function", "inline-device-functions", "changes the results", "math.exp"),
        ("wrong-index", "lower-to-loops", "changes the results", "memref.load %in"),
        ("drop-store", "record-kernel-signatures", "makes the program fail", "memref.load %row"),
        ("drop-barrier", "remove-needless-barriers", "brings in a race", "%row["),
        ("skip-iteration", "vectorize-accesses", "changes the results", "arith.addf %sum"),
        ("overrun", "lower-vector-ops", "makes the program fail", "memref.load %row"),
        ("divide-by-zero", "expand-arithmetic", "brings in NaN or Inf", "arith.divf"),
        ("drop-scale", "convert-to-dynamic-shared-memory", "changes the results", "%out["),
        ("lowered-sum", "convert-kernels-to-llvm", "changes the results", "arith.addf %square"),
        ("lowered-swap", "pass-tensor-maps-by-value", "changes the results", "arith.divf"),
        ("lowered-barrier", "legalize-symbol-names", "brings in a race", "%row["),
    ],
)
def test_a_planted_fault_is_named_with_its_op(runner, fault, after, effect, line):
    pipeline, number = lowering_with(f"plant{{fault={fault}}}", after)
    verdict = bisect(SOFTMAX, pipeline, runner)
    assert verdict.message == f"pass 'plant' ({number} of {len(pipeline)}) {effect}"
    assert line in noted(verdict, "thread (")
    assert any(changed.mark in "+-" for changed in verdict.diff)


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_nothing_is_found_in_our_pipeline_and_every_snapshot_runs(chip):
    verdict = bisect(SOFTMAX, lowering_for(chip).build(), Runner(Experiment(chip, Invocation())))
    assert (verdict.kind, verdict.notes) == ("sound", [])


def test_a_fault_in_a_specialised_entry_is_found_with_a_small_launch(axpy):
    runner = Runner(Experiment("sm_90", Invocation(inputs=("512xf32=random",) * 2)))
    optimised = lowering_for("sm_90", last_stage="optimize").build()
    pipeline = Pipeline.of(optimised, Pipeline.parse("plant{fault=drop-fma specialised=true}"))
    assert bisect(Source.read(axpy), pipeline, runner).step.name == "plant"


def test_the_one_wrong_rewrite_is_singled_out(runner):
    verdict = bisect(SOFTMAX, Pipeline.parse("cse,commute,canonicalize"), runner)
    assert "arith.subf" in noted(verdict, "rewrite 3 of 4 is at fault: pattern 'commute'")
    assert ["subf" in line.text for line in verdict.diff if line.mark in "+-"] == [True, True]


def test_raw_patterns_that_drop_locations_are_traced_to_their_rewrite_and_op(runner):
    verdict = bisect(SOFTMAX, Pipeline.parse("raw-patterns"), runner)
    assert "arith.divf" in noted(verdict, "at fault: pattern 'multiply_instead'")
    assert "arith.divf" in noted(verdict, "in 'arith.mulf'")


def test_a_store_that_is_gone_is_named(runner):
    verdict = bisect(SOFTMAX, Pipeline.parse("outline-kernels,plant{fault=drop-result}"), runner)
    assert "%out[" in noted(verdict, "wrote at byte 0 before the pass")


def test_expected_outputs_check_the_reference_too(axpy):
    def verdict(expected):
        invocation = Invocation(inputs=("512xf32=0", "512xf32=5"))
        runner = Runner(Experiment("sm_90", invocation, expected=[expected]))
        return bisect(Source.read(axpy), Pipeline.parse("cse"), runner)

    assert verdict("512xf32=5").kind == "sound"
    assert "does not give the expected outputs" in verdict("512xf32=6").message


def test_an_infinity_that_stays_in_an_input_is_no_finding():
    masked = Source(
        "mask.mlir",
        """gpu.module @m {
          gpu.func @weigh(%mask: memref<f32>, %out: memref<f32>) kernel {
            %x = memref.load %mask[] : memref<f32>
            %weight = math.exp %x : f32
            memref.store %weight, %out[] : memref<f32>
            gpu.return
          }
        }""",
    )
    runner = Runner(Experiment("sm_90", Invocation(kernel="weigh", inputs=("f32=-inf",))))
    assert bisect(masked, Pipeline.parse("cse"), runner).kind == "sound"


def test_a_fault_that_a_later_pass_masks_is_found(runner):
    verdict = bisect(SOFTMAX, Pipeline.parse("outline-kernels,plant,cse,plant"), runner)
    assert verdict.message.startswith("pass 'plant' (2 of 4)")
    assert verdict.notes[-1].message == "pass 'plant' (4 of 4) masks the fault"


def test_a_race_in_the_input_is_no_miscompile():
    verdict = bisect(RACY, lowering_for("sm_90").build(), Runner(Experiment("sm_90", Invocation())))
    assert verdict.kind == "race"
    assert "%row[" in noted(verdict, "race: ")


def test_an_input_that_makes_its_own_nan():
    runner = Runner(Experiment("sm_90", Invocation(inputs=("2x128xf32=20",))))
    verdict = bisect(SOFTMAX, Pipeline.parse("cse"), runner)
    assert verdict.message == "the input itself makes NaN or Inf, in 'out'"
    assert "math.exp" in noted(verdict, "gets inf")
    assert "arith.divf" in noted(verdict, "gets nan : f32 from (inf : f32, inf : f32)")


def test_a_nan_that_is_selected_away_is_not_blamed():
    guarded = """%root = math.sqrt %x : f32
    %positive = arith.cmpf ogt, %x, %zero : f32
    %square = arith.select %positive, %root, %zero : f32"""
    text = SOFTMAX.content.replace("%square = arith.mulf %x, %x : f32", guarded)
    source = Source("log.mlir", text.replace("math.exp", "math.log"))
    verdict = bisect(source, Pipeline(), Runner(Experiment("sm_90", Invocation())))
    [note] = verdict.notes
    assert note.message.startswith("in 'math.log'")


def test_vectors_are_shown_on_one_line_under_the_right_op():
    source = Source(
        "square.mlir",
        """gpu.module @m {
          gpu.func @square(%x: memref<16xf16>) kernel {
            %t = gpu.thread_id x
            %i = arith.muli %t, %t : index loc("fused.py":1:1)
            %v = vector.load %x[%i] : memref<16xf16>, vector<16xf16>
            %w = arith.mulf %v, %v : vector<16xf16> loc("fused.py":1:1)
            vector.store %w, %x[%i] : memref<16xf16>, vector<16xf16>
            gpu.return
          }
        }""",
    )
    runner = Runner(Experiment("sm_90", Invocation(kernel="square", inputs=("16xf16=300",))))
    [note] = bisect(source, Pipeline(), runner).notes
    assert note.message.startswith("in 'arith.mulf'")
    assert f"from ([{', '.join(['300.0'] * 16)}] : f16" in note.message


def test_a_nan_in_an_argument():
    runner = Runner(Experiment("sm_90", Invocation(inputs=("2x128xf32=nan",))))
    verdict = bisect(SOFTMAX, Pipeline(), runner)
    assert verdict.notes[0].message == "argument 'in' has NaN or Inf from the start"


def test_two_pipelines(runner):
    sound, other, faulty = map(Pipeline.parse, ["cse", "canonicalize", "cse,commute"])
    assert compare_pipelines(SOFTMAX, sound, other, runner).kind == "sound"
    verdict = compare_pipelines(SOFTMAX, sound, faulty, runner)
    assert "in the second pipeline, pass 'commute' (2 of 2)" in verdict.message


def test_ir_that_cannot_be_run_is_never_called_sound(runner):
    verdict = bisect(
        SOFTMAX, Pipeline.parse("cse,outline-kernels,plant{fault=unlowerable}"), runner
    )
    assert verdict.message == "the IR cannot be run from pass 'plant' (3 of 3) on"


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_attention_example(command, repository, device):
    folder = repository / "examples/attention"
    words = ["lowerdeck", "bisect", folder / "attention.mlir", "--target", "sm_90", "-O1"]
    words += ["--plugin", folder / "narrow_products.py", "--passes", "narrow-products"]
    result = command(*words, "--device", device, "--input", "f16=300", "-o", "nan.mlir")
    assert result.returncode == 1
    assert "error: pass 'narrow-products'" in result.stdout
    assert "note: in 'arith.mulf' (lowered to 'llvm.fmul'), thread (" in result.stdout
    assert "inf : f16 from (" in result.stdout
    advice = shlex.split(result.stdout.partition("shrink it with: ")[2])
    assert advice[:3] == ["lowerdeck", "reduce", "nan.mlir"]


def test_a_pipeline_for_another_chip_is_refused(command):
    words = ["lowerdeck", "bisect", INPUTS / "softmax.mlir", "--target", "gfx942"]
    result = command(*words, "--pass-pipeline", "lower-to-nvvm")
    assert result.returncode == 1
    assert "is for sm_90, but the target is gfx942" in result.stderr
