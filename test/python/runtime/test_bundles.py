import pickle
import random
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import msgpack
import numpy as np
import pytest
from runtime.targets_under_test import on_both_devices

import lowerdeck
from lowerdeck.errors import FileError
from lowerdeck.runtime import bundle

INPUTS = Path(__file__).parent / "Inputs"
STORED = INPUTS / "format-1.bundle"
HEADER_BYTES = 28


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_a_program_survives_saving(tmp_path, chip):
    program = lowerdeck.compile(INPUTS / "host.mlir", chip)
    program.save(tmp_path / "host.bundle")
    for loaded in (lowerdeck.load(tmp_path / "host.bundle"), pickle.loads(pickle.dumps(program))):
        for name in ("target", "specs", "functions", "assembly", "binary"):
            assert getattr(loaded, name) == getattr(program, name)


@on_both_devices
def test_a_bundle_of_format_1_still_runs(machine):
    x = np.full(4, 2, np.float32)
    (result,) = lowerdeck.load(STORED).run("main", x, 0.5, device=machine.device)
    assert result.tolist() == [2.5, 4.5, 6.5, 8.5]


def test_loading_imports_neither_mlir_nor_numpy():
    loaded = python(
        f"import sys, lowerdeck; program = lowerdeck.load({str(STORED)!r}); "
        "assert '.entry' in program.assembly and program.kernels and program.functions; "
        "print({'iree', 'numpy'} & sys.modules.keys())"
    )
    assert loaded.stdout == "set()\n"


@pytest.mark.gpu
def test_a_bundle_runs_on_a_gpu_without_mlir():
    ran = python(
        "import sys, numpy, lowerdeck; sys.modules['iree'] = None; "
        f"print(*lowerdeck.load({str(STORED)!r}).run('main', numpy.ones(4, 'f4'), 1))"
    )
    assert ran.stdout == "[2. 3. 4. 5.]\n"


def test_a_missing_extra_is_named():
    refused = python(
        "import sys, numpy, lowerdeck; sys.modules['cuda.bindings'] = None\n"
        f"try: lowerdeck.load({str(STORED)!r}).run('main', numpy.ones(4, 'f4'), 1)\n"
        "except lowerdeck.Error as error: print(error)"
    )
    assert "lowerdeck[cuda]" in refused.stdout


def test_any_damage_is_noticed():
    data, draw = STORED.read_bytes(), random.Random(0)
    for position in [*range(HEADER_BYTES), *draw.sample(range(len(data)), 200)]:
        flipped = bytearray(data)
        flipped[position] ^= 1 << draw.randrange(8)
        for damaged in (bytes(flipped), data[:position]):
            with pytest.raises(FileError, match=r"^x (is damaged|is not a|has bundle format)"):
                bundle.from_bytes(damaged, "x")


def test_a_later_format_asks_for_an_upgrade():
    data = STORED.read_bytes().replace(bundle.MAGIC + b"\1", bundle.MAGIC + b"\2")
    with pytest.raises(FileError, match=r"has bundle format 2.*upgrade lowerdeck"):
        bundle.from_bytes(data)


@pytest.mark.parametrize(
    "change",
    [
        lambda fields: fields.pop("assembly"),
        lambda fields: fields["kernels"][0].pop("name"),
        lambda fields: fields["kernels"][0].update(known_block=[1, 2]),
        lambda fields: fields["kernels"][0]["parameters"][0].update(kind="tensor"),
        lambda fields: fields["host"][0]["body"].update(steps="none"),
    ],
)
def test_wrong_fields_under_a_right_checksum_are_noticed(change):
    fields = msgpack.unpackb(STORED.read_bytes()[HEADER_BYTES:])
    change(fields)
    body = msgpack.packb(fields)
    data = bundle.MAGIC + struct.pack("<IQI", 1, len(body), zlib.crc32(body)) + body
    with pytest.raises(FileError, match="is damaged"):
        bundle.from_bytes(data).run("main", np.ones(4, np.float32), 1, device="sim")


def test_an_amd_program_runs_from_the_cache(repository, command, tmp_path):
    source, cache = repository / "test/tools/run-host-code.mlir", str(tmp_path / "cache")
    for _ in range(2):
        ran = command(
            "lowerdeck", "run", source, "--target", "gfx942", env={"LOWERDECK_CACHE": cache}
        )
        assert ran.stdout.endswith("1, -7\n"), ran.stderr
