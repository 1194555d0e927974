import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

from lowerdeck.debug.diff import diff

HOSTILE = "</pre><script>document.title = 'taken'</script><img src=x onerror=alert(1)>"
SOURCE = f"""
func.func @f(%x: f32) -> f32 attributes {{note = "{HOSTILE}"}} {{
  %a = math.exp %x : f32
  %b = math.exp %x : f32
  %sum = arith.addf %a, %b : f32
  return %sum : f32
}}
"""

USER = """<script>
function shownAfter(id, change) {
  const control = Object.assign(document.getElementById(id), change);
  control.dispatchEvent(new Event("input"));
  const shown = [...document.querySelectorAll(".pass")].filter((pass) => pass.checkVisibility());
  return shown.map((pass) => pass.querySelector(".name").textContent);
}
const seen = {
  all: shownAfter("search", {value: ""}),
  byName: shownAfter("search", {value: "SYMBOL"}),
  byOp: shownAfter("search", {value: "math.exp %arg0"}),
  highlights: [...CSS.highlights.get("found")].map(String),
  opened: document.querySelector("#pass-2 .removed").checkVisibility(),
  none: shownAfter("search", {value: "(.*"}),
  changing: (shownAfter("search", {value: ""}), shownAfter("changing", {checked: true})),
  text: document.querySelector(".ir pre").textContent,
  title: document.title,
  fetched: document.images.length + performance.getEntriesByType("resource").length,
};
document.body.textContent = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(command, tmp_path):
    (tmp_path / "in.mlir").write_text(SOURCE)
    command("lowerdeck-opt", "in.mlir", "--symbol-dce", "--cse", "--trace", "trace.html")
    page = tmp_path / "trace.html"
    page.write_text(page.read_text().replace("</body>", f"{USER}</body>"))
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += [f"user-data-dir={tmp_path / 'profile'}", *["no-sandbox"] * (os.geteuid() == 0)]
    browser = ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()]
    dom = subprocess.run(browser, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(unescape(re.search(r"<body>(\{.*\})", dom)[1]))
    assert HOSTILE in seen.pop("text")
    assert set(seen.pop("highlights")) == {"math.exp %arg0"}
    assert seen == {
        "all": ["symbol-dce", "cse"],
        "byName": ["symbol-dce"],
        "byOp": ["cse"],
        "opened": True,
        "none": [],
        "changing": ["cse"],
        "title": "in.mlir",
        "fetched": 0,
    }


def test_compile_is_traced_even_when_its_output_is_cached(command, axpy, tmp_path):
    words = ["lowerdeck", "compile", axpy, "--target", "sm_90"]
    cache = {"LOWERDECK_CACHE": str(tmp_path / "cache")}
    plain = command(*words, env=cache)
    assert command(*words, "--trace", "trace.html", env=cache).stdout == plain.stdout
    assert "llvm.func +" in (tmp_path / "trace.html").read_text()


@pytest.mark.parametrize(
    ("how", "failure"), [("raise", "raised KeyError"), ("segfault", "did not finish")]
)
def test_the_page_ends_at_a_failing_pass(
    command, two_kernels, faulty_plugin, tmp_path, how, failure
):
    words = [two_kernels, "--plugin", faulty_plugin, "--cse", f"--fail=how={how}", "--canonicalize"]
    result = command("lowerdeck-opt", *words, "--trace", "trace.html")
    assert result.returncode == 70
    assert result.stderr.count("replay it with") == 1
    page = (tmp_path / "trace.html").read_text()
    assert re.findall(r'class="name">([\w-]+)', page) == ["cse", "fail"]
    assert failure in page


def test_a_traced_pass_runs_once_and_for_the_target(command, axpy, tmp_path):
    (tmp_path / "greet.py").write_text(
        "import lowerdeck\n"
        "class Greet(lowerdeck.TargetPass):\n"
        "    name = 'greet'\n"
        "    def run(self, module): print(self.chip)\n"
    )
    words = ["compile", axpy, "--target", "gfx942", "--plugin", "greet.py", "--passes", "greet"]
    assert command("lowerdeck", *words, "-o", "out.s", "--trace", "t.html").stdout == "gfx942\n"


def test_the_page_never_replaces_the_input(command, tmp_path):
    (tmp_path / "in.mlir").write_text(SOURCE)
    assert command("lowerdeck-opt", "in.mlir", "--trace", "in.mlir").returncode == 2
    assert (tmp_path / "in.mlir").read_text() == SOURCE


def changes(before, after):
    return [str(line) for line in diff(before, after) if line.mark in "+-"]


def test_a_diff_ignores_renumbering_but_not_other_operands():
    before = "%0 = a\n%1 = b\n%2 = c\n%3 = d %1, %2"
    assert changes(before, "%0 = b\n%1 = c\n%2 = d %0, %1") == ["-%0 = a"]
    assert changes(before, before.replace("%1, %2", "%2, %1")) == [
        "-%3 = d %1, %2",
        "+%3 = d %2, %1",
    ]
    assert diff(before, before) == []
