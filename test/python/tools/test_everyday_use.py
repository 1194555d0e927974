"""What people type and call without reading the manual."""

import pytest

import lowerdeck

TAGGING_PLUGIN = """
import lowerdeck
from tags import TAG

class Tag(lowerdeck.Pass):
    name = "tag"

    def run(self, module):
        module.attributes[TAG] = lowerdeck.ir.UnitAttr.get()
"""

TWO_DIALECTS = """
import lowerdeck
module = lowerdeck.ir.parse('''
func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
  %b = linalg.exp ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  %c = iree_gpu.value_barrier %b : tensor<4xf32>
  return %c : tensor<4xf32>
}''')
print(*(type(op.opview).__name__ for op in lowerdeck.ir.walk(module)))
"""


@pytest.mark.parametrize("words", ["--target sm_90 {}", "--target sm_90 -O1 {}"])
def test_the_file_may_follow_the_target(command, axpy, words):
    result = command("lowerdeck", "compile", *(word.format(axpy) for word in words.split()))
    assert ".target sm_90" in result.stdout


def test_a_plugin_imports_the_files_beside_it(command, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/tags.py").write_text("TAG = 'mine.seen'")
    (tmp_path / "mine/plugin.py").write_text(TAGGING_PLUGIN)
    result = command("lowerdeck-opt", "--plugin", "mine/plugin.py", "--tag", input="")
    assert "attributes {mine.seen}" in result.stdout


def test_linalg_and_iree_ops_may_stand_in_one_module(command):
    assert "ValueBarrierOp" in command("python", "-c", TWO_DIALECTS).stdout


def test_one_item_in_place_of_a_list_is_refused(axpy):
    with pytest.raises(lowerdeck.UsageError, match="list of sources"):
        lowerdeck.compile_many(axpy.read_text())
    with pytest.raises(lowerdeck.UsageError, match="list of files"):
        lowerdeck.compile(axpy, plugins="plugin.py")
    with pytest.raises(lowerdeck.UsageError, match="unknown chip"):
        lowerdeck.compile(axpy, target=["sm_90"])
