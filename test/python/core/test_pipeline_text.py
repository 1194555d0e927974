import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lowerdeck
from lowerdeck import Pipeline, UsageError, ir


@lowerdeck.register
@dataclass(frozen=True)
class Options(lowerdeck.Pass):
    name = "test-options"
    text: str = ""
    count: int = 0
    enabled: bool = False
    sizes: tuple[int, ...] = ()

    def run(self, module):
        pass


passes = st.builds(
    Options, st.text(), st.integers(), st.booleans(), st.lists(st.integers()).map(tuple)
)
anchors = st.lists(st.sampled_from(["gpu.module", "func.func", "builtin.module"]), max_size=3)


@given(st.lists(st.tuples(passes | st.just("cse"), anchors), max_size=5))
def test_any_pipeline_parses_back_from_its_text(steps):
    pipeline = Pipeline.of(*(Pipeline.of(pass_).nested(*nest) for pass_, nest in steps))
    assert Pipeline.parse(str(pipeline)) == pipeline


@pytest.mark.parametrize("name", ["lower-to-nvvm", "lower-to-rocdl{chip=gfx1201 opt-level=1}"])
def test_expanded_lowerings_parse_back(name):
    pipeline = Pipeline.parse(name)
    assert len(pipeline) > 5
    assert Pipeline.parse(str(pipeline)) == pipeline


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("drop-shared-memory-dealloc", "did you mean 'drop-shared-memory-deallocs'"),
        ("canonicalise", "did you mean 'canonicalize'"),
        ("lower-to-nvvm{chp=sm_90}", "did you mean 'chip'"),
        ("lower-to-rocdl{chip=gfx492}", "did you mean 'gfx942'"),
        ("lower-to-nvvm{opt-level=fast}", "takes int, not 'fast'"),
        ("canonicalize{max-iteration=1}", "did you mean 'max-iterations'"),
        ("func.func(cse", "expected ')'"),
        ("cse,,cse", "expected the name of a pass"),
        ("cse{", "expected '}'"),
        ("any(" * 40, "limit of 32"),
    ],
)
def test_bad_text_is_explained(text, message):
    with pytest.raises(UsageError) as refusal:
        Pipeline.parse(text)
    assert message in str(refusal.value)


def test_a_built_in_name_cannot_be_taken():
    @dataclass(frozen=True)
    class Impostor(Options):
        name = "cast-address-spaces"

    with pytest.raises(UsageError, match="is taken"):
        lowerdeck.register(Impostor)


def test_hooks_surround_each_step():
    seen = []

    @contextmanager
    def hook(step, module):
        before = len(ir.walk(module))
        yield
        seen.append((step.name, before - len(ir.walk(module))))

    module = ir.parse("func.func private @unused() { %0 = arith.constant 0 : i1\n return }")
    Pipeline.parse("cse,symbol-dce,test-options").run(module, [hook])
    assert seen == [("cse", 1), ("symbol-dce", 2), ("test-options", 0)]


def test_pipelines_run_on_a_module_of_a_plain_context(axpy):
    with ir.Context():
        module = ir.Module.parse(axpy.read_text())
    Pipeline.parse("lower-to-rocdl").run(module)
    assert "rocdl.workitem.id.x" in str(module)


def test_an_installed_package_adds_a_pass(tmp_path, repository):
    metadata = tmp_path / "mine-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[lowerdeck.passes]\ntag = tag_pass:Tag\n")
    script = f"""
import sys
sys.path += [{str(tmp_path)!r}, {str(repository / "test/tools/Inputs")!r}]
from lowerdeck.tools.opt import main
sys.exit(main(["--tag=text=installed"]))"""
    result = subprocess.run([sys.executable, "-c", script], input=b"", capture_output=True)
    assert b'test.tag = ["installed"]' in result.stdout


def test_a_misspelt_pattern_root_is_refused():
    with pytest.raises(UsageError, match=r"'arith\.adi', which is not an op"):
        ir.apply_patterns(ir.parse(""), lambda patterns: patterns.add("arith.adi", print))


def test_an_exception_leaves_a_pattern_unchanged():
    def pattern(op, rewriter):
        raise ZeroDivisionError

    module = ir.parse("func.func private @f()")
    with pytest.raises(ZeroDivisionError):
        ir.apply_patterns(module, lambda patterns: ir.add_pattern(patterns, "func.func", pattern))
