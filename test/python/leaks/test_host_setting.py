import pytest

SPARSE = "#List = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>"


@pytest.mark.parametrize(
    "text", [SPARSE, "%0 = sparse_tensor.has_runtime_library", '"sparse_tensor.print"() : () -> ()']
)
def test_a_sparse_file_names_the_dialect_and_a_host_that_has_it(command, text):
    result = command("lowerdeck-opt", input=text)
    assert result.returncode == 1
    assert "has no 'sparse_tensor' dialect" in result.stderr
    assert "-c conda-forge mlir-python-bindings" in result.stderr


def test_a_dialect_that_no_host_has_gets_no_such_advice(command):
    result = command("lowerdeck-opt", input='"mine.op"() {async} : () -> ()')
    assert "unregistered dialect" in result.stderr
    assert "conda-forge" not in result.stderr


def test_a_misspelt_host_is_refused(command):
    result = command("lowerdeck-opt", input="", env={"LOWERDECK_MLIR": "upstrem"})
    assert result.returncode == 1
    assert "did you mean 'upstream'?" in result.stderr
