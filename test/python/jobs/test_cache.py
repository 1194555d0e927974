import os
import random
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lowerdeck
from lowerdeck.jobs.cache import Cache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWERDECK_CACHE", str(tmp_path / "cache"))
    return Cache.from_environment()


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **options)


def test_a_hit_imports_no_mlir(cache, axpy):
    script = f"""
import sys, pathlib, lowerdeck
program = lowerdeck.compile(pathlib.Path({str(axpy)!r}))
print(program.assembly, program.specs, list(program.functions))
print("iree.compiler" in sys.modules, file=sys.stderr, end="")"""
    miss, hit = python(script), python(script)
    assert (miss.stderr, hit.stderr) == ("True", "False")
    assert hit.stdout == miss.stdout


def test_a_cached_program_runs(cache, axpy):
    for _ in range(2):
        x, y = np.ones(5, np.float32), np.ones(5, np.float32)
        lowerdeck.compile(axpy).run("main", x, y, device="sim")
        assert y.tolist() == [3.5] * 5


def test_a_hit_repeats_the_warnings(cache, command, repository):
    words = ("lowerdeck", "compile", repository / "benchmarks/linalg/matmul_f16.mlir", "-O0")
    miss, hit = (command(*words, "--target", "sm_90") for _ in range(2))
    assert len(cache.entries()) == 1
    assert miss.stderr.count("warning: ") == 1
    assert (hit.stdout, hit.stderr) == (miss.stdout, miss.stderr)


def test_source_target_and_options_are_in_the_key(cache, axpy):
    text = axpy.read_text()
    requests = [(text,), (text.replace("2.5", "3.5"),), (text, "sm_80"), (text, "gfx942", 0)]
    expected = [lowerdeck.compile(*request, cache=False).assembly for request in requests]
    assert cache.entries() == []
    assert len(set(expected)) == len(requests)
    for _ in range(2):
        assert [lowerdeck.compile(*request).assembly for request in requests] == expected


def test_plugins_are_in_the_key(cache, axpy, repository, tmp_path):
    plugin = tmp_path / "plugin.py"
    original = (repository / "test/tools/Inputs/tag_pass.py").read_text()
    original = original.replace('"tag"', '"cached-tag"')
    for tag in ("first", "second"):
        plugin.write_text(original.replace("tagged", tag))
        assert tag in lowerdeck.compile(axpy, plugins=[plugin], passes="cached-tag").code.mlir
    cache.clear()
    # The key cannot see a pass that is merely registered, nor the code that a plugin imports.
    lowerdeck.compile(axpy, passes="cached-tag")
    plugin.write_text("import pytest\n" + original)
    lowerdeck.compile(axpy, plugins=[plugin], passes="cached-tag")
    assert cache.entries() == []


def test_any_damage_is_a_miss(cache):
    cache.put(b"key", "label", b"content")
    [file] = Path(cache.folder).glob("*/*")
    whole = file.read_bytes()
    for position in range(len(whole)):
        flipped = whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]
        for damaged in (whole[:position], flipped):
            file.write_bytes(damaged)
            assert cache.get(b"key") is None
    file.write_bytes(whole)
    assert cache.get(b"key") == b"content"


def test_the_size_is_bounded_and_recent_entries_stay(tmp_path):
    cache = Cache(str(tmp_path), max_bytes=256_000)
    sizes = random.Random(0)
    for number in range(1000):
        cache.put(b"%d" % number, "label", bytes(sizes.randrange(1500)))
        assert cache.get(b"%d" % number) is not None
    assert 128_000 < sum(entry.size for entry in cache.entries()) <= 256_000


def test_readers_see_whole_entries_while_others_write(tmp_path):
    cache = Cache(str(tmp_path))
    versions = [bytes([number]) * 100_000 for number in range(4)]

    def write_then_read(content):
        cache.put(b"key", "label", content)
        return cache.get(b"key")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_then_read, versions * 25)) <= set(versions)


def test_a_cache_that_cannot_be_written_loses_nothing(axpy, monkeypatch):
    monkeypatch.setenv("LOWERDECK_CACHE", "/proc/self/read-only")
    assert ".entry axpy" in lowerdeck.compile(axpy).assembly


@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_an_interrupted_write_loses_nothing(tmp_path, action):
    Cache(str(tmp_path)).put(b"key", "label", b"earlier")
    (tmp_path / "out").write_text("earlier")
    for write in (
        "Cache('.').put(b'key', '', bytes(9999))",
        "write_atomically('out', bytes(9999))",
    ):
        result = python(
            f"""
import signal
from lowerdeck.files import write_atomically
from lowerdeck.jobs.cache import Cache
signal.signal(signal.SIGXFSZ, signal.{action})
{write}""",
            cwd=tmp_path,
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        )
        assert (result.returncode == -signal.SIGXFSZ) == (action == "SIG_DFL")
    assert Cache(str(tmp_path)).get(b"key") == b"earlier"
    assert (tmp_path / "out").read_text() == "earlier"


def test_the_command_lists_and_clears_only_its_own_files(cache, command, axpy):
    command("lowerdeck", "compile", axpy, "--target", "gfx942", check=True)
    bystander = Path(cache.folder, "notes.txt")
    bystander.write_text("mine")
    assert "axpy_f32.mlir gfx942 assembly" in command("lowerdeck", "cache").stdout
    assert command("lowerdeck", "cache", "clear").stdout.startswith("0 entries")
    assert bystander.exists()
