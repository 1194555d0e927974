import json
from html.parser import HTMLParser

import pytest

import lowerdeck
from lowerdeck.explain import explain, to_html, to_json, to_text
from lowerdeck.explain.sections.occupancy import estimate_occupancy
from lowerdeck.files import Source
from lowerdeck.targets import get_target


@pytest.fixture(scope="module")
def phases(repository):
    return repository / "examples/shared_memory_phases.mlir"


def general_entry(report):
    return json.loads(to_json(report))["kernels"][0]["entries"][-1]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_the_plan_is_the_one_that_is_compiled(phases, target):
    entry = general_entry(explain(phases, target, opt_level=0))
    memory = entry["memory"]
    compiled = lowerdeck.compile(phases, target, opt_level=0).kernels["phases"]
    assert memory["shared_bytes"] == compiled.shared_bytes == 17408
    assert [
        (b["name"], b["offset"], b["size"], b["location"]["line"]) for b in memory["buffers"]
    ] == [
        ("%staged", 0, 16384, 14),
        ("%sums", 0, 8192, 20),
        ("%squares", 8192, 8192, 21),
        ("%original", 16384, 1024, 7),
    ]
    assert [buffer["name"] for buffer in memory["removed"]] == ["%log"]
    assert [point["location"]["line"] for point in memory["added_barriers"]] == [24]
    assert entry["occupancy"]["threads_per_block"] == 256


def test_registers_are_those_of_the_assembly(phases):
    resources = general_entry(explain(phases, "gfx942", opt_level=0))["resources"]
    assembly = lowerdeck.compile(phases, "gfx942", opt_level=0).assembly
    assert f".vgpr_count: {resources['registers']} " in " ".join(assembly.split())
    assert resources["spill_bytes"] == 0


def test_the_rest_is_reported_without_ptxas(phases, monkeypatch, tmp_path):
    monkeypatch.setenv("LOWERDECK_PTXAS", str(tmp_path / "missing"))
    text = to_text(explain(phases, "sm_90", opt_level=0))
    assert "Registers: Not known" in text and "17408 bytes of 232448" in text


def test_the_launch_comes_from_the_host_unless_it_is_given(repository):
    source = repository / "benchmarks/kernels/transpose_tiled_f32.mlir"
    written = general_entry(explain(source, "gfx942", opt_level=0))["occupancy"]
    assert (written["threads_per_block"], written["block_is_assumed"]) == (256, False)
    report = explain(source, "gfx942", opt_level=0, block=(64, 1, 1), dynamic_shared_bytes=28672)
    given = general_entry(report)["occupancy"]
    assert (given["blocks_per_unit"], given["shared_bytes_per_block"]) == (2, 32768)


@pytest.mark.parametrize(
    ("chip", "threads", "registers", "shared_bytes", "blocks"),
    [
        ("sm_90", 256, 32, 0, 8),
        ("sm_90", 256, 33, 0, 6),
        ("sm_90", 32, 16, 0, 32),
        ("sm_90", 128, 16, 116_000, 1),
        ("sm_90", 128, 16, 115_712, 2),
        ("sm_90", 1024, 65, 0, 0),
        ("gfx942", 256, 128, 0, 4),
        ("gfx942", 256, 16, 16385, 3),
        ("gfx1100", 256, 16, 70_000, 0),
    ],
)
def test_occupancy(chip, threads, registers, shared_bytes, blocks):
    estimate = estimate_occupancy(get_target(chip), threads, registers, shared_bytes)
    assert estimate.blocks_per_unit == blocks


def test_a_linalg_kernel_shows_its_schedule(repository):
    report = explain(repository / "benchmarks/linalg/softmax_f32.mlir", "gfx942", opt_level=0)
    assert general_entry(report)["schedule"]["text"].startswith("rows{")


def test_an_access_names_what_would_restore_its_width(repository):
    report = explain(repository / "benchmarks/kernels/partitioned_copy_f16.mlir", "gfx942")
    *_, specialised, general = json.loads(to_json(report))["kernels"][0]["entries"]
    assert {(row["bytes"], row["width"]) for row in general["accesses"]["rows"]} == {(16, 2)}
    assert "memref.assume_alignment %x" in general["accesses"]["rows"][0]["losses"][0]["remedy"]
    assert {row["width"] for row in specialised["accesses"]["rows"]} == {16}
    assert {"subject": "%x", "requirement": "no overlap"} in specialised["launch"]["conditions"]


def test_remarks_name_their_pass_and_line(phases):
    report = explain(phases, "gfx942", opt_level=0, passes="remove-needless-barriers")
    remarks = json.loads(to_json(report))["passes"]["remarks"]
    assert [(remark["pass_name"], remark["location"]["line"]) for remark in remarks] == [
        ("remove-needless-barriers", 18),
        ("remove-needless-barriers", 26),
    ]


def test_the_page_draws_bytes_against_time(phases):
    page = Page(to_html(explain(phases, "gfx942", opt_level=0)))
    staged, sums, squares, _ = (
        {key: float(box[key]) for key in ("x", "y", "width", "height")}
        for tag, box in page.elements
        if tag == "rect"
    )
    assert staged["height"] == pytest.approx(2 * sums["height"], abs=0.5)
    assert staged["x"] + staged["width"] <= sums["x"] + 0.5
    assert squares["y"] + squares["height"] == pytest.approx(sums["y"], abs=0.5)


def test_the_page_fetches_nothing_and_keeps_names_as_text(phases):
    text = phases.read_text().replace("@phases", '@"<script>x</script>"')
    page = Page(to_html(explain(Source.from_text(text, "<img src=x>"), "gfx942", opt_level=0)))
    assert "<script>x</script>" in page.text and "<img src=x>" in page.text
    assert not {"script", "img", "link"} & {tag for tag, _ in page.elements}


def test_the_command_prints_json_beside_the_page(command, phases, tmp_path):
    result = command(
        "lowerdeck", "explain", phases, "--target=gfx942", "--json", "--html=plan.html"
    )
    assert json.loads(result.stdout)["kernels"][0]["name"] == "phases"
    assert "<svg" in (tmp_path / "plan.html").read_text()


def test_the_command_writes_no_page_for_refused_input(command, repository, tmp_path):
    source = repository / "test/cases/shared-over-device-limit.mlir"
    result = command("lowerdeck", "explain", source, "--target=sm_90", "--html=plan.html")
    assert result.returncode == 1 and "320000 bytes for %tile" in result.stderr
    assert not (tmp_path / "plan.html").exists()
