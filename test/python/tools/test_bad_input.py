import pytest

LLVM_24 = "func.func @f() {\n  %a = memref.alloc() alignment = 16 : memref<4xf32>\n  return\n}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"func.func @f() {\n  retrun\n}", "in.mlir:2:3: error: custom op 'retrun' is unknown"),
        (LLVM_24.encode(), "syntax of LLVM 24"),
        (b"ML\xefR\x0dMLIR21.1.8\0\x01", "bytecode from another build of MLIR ('MLIR21.1.8'"),
        ("// é".encode("latin-1"), "line 1 of in.mlir is not UTF-8"),
        ("module {}".encode("utf-16"), "is not UTF-8"),
        (b"module {" * 5000, "in.mlir:1:2056: error: nesting is deeper than the limit of 256"),
        (b"func.func @f() { return }", "there is no GPU kernel"),
    ],
    ids=range(7),
)
def test_bad_input_is_explained_and_harms_no_output(command, tmp_path, content, message):
    (tmp_path / "in.mlir").write_bytes(content)
    (tmp_path / "out.ptx").write_text("earlier")
    result = command("lowerdeck", "compile", "in.mlir", "--target", "sm_90", "-o", "out.ptx")
    assert result.returncode == 1
    assert message in result.stderr
    assert (tmp_path / "out.ptx").read_text() == "earlier"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("lowerdeck compile gone.mlir --target sm_90", 1, "cannot read gone.mlir: No such file"),
        ("lowerdeck compile {} --target sm90", 1, "did you mean 'sm_90'"),
        ("lowerdeck compile {} --target sm_90 -o no/such/x.ptx", 1, "cannot write no/such/x.ptx"),
        ("lowerdeck compile {} --target sm_90 -o /dev/full", 1, "No space left"),
        ("lowerdeck compile {} --target sm_90 -o {}", 2, "would replace an input"),
        ("lowerdeck compile {}", 2, "--target"),
        ("lowerdeck complie {}", 2, "did you mean 'compile'"),
        ("lowerdeck-opt {} --split-input-fle", 1, "did you mean 'split-input-file'"),
        ("lowerdeck-opt {} --convert-gpu-to-nvvm", 1, "set LOWERDECK_MLIR=upstream"),
        ("lowerdeck-opt {} -p sparsifier", 1, "set LOWERDECK_MLIR=upstream"),
        ("lowerdeck compile --target sm_90", 2, "name a file"),
        ("lowerdeck-opt {} --cse -p cse", 2, "not both"),
        ("lowerdeck-opt {} --plugin gone.py", 1, "cannot read gone.py"),
    ],
)
def test_bad_command_lines(command, axpy, words, status, message):
    result = command(*(word.format(axpy) for word in words.split()))
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_plugin_that_fails_to_load_is_located(command, tmp_path):
    (tmp_path / "plugin.py").write_text("import lowerdeck\nlowerdeck.Passs\n")
    result = command("lowerdeck-opt", "--plugin", "plugin.py", input="")
    assert result.returncode == 1
    assert "plugin.py:2:1: error: the plugin raised AttributeError" in result.stderr
