"""Each file of benchmarks/faults gives its one kind of finding, at the lines that it marks."""

import pytest
from simulator.simulated import CHIPS

from planted_faults import FAULTS, findings_in, planted_kind


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_the_planted_fault_is_found(path, chip, seed):
    findings = findings_in(path, chip, seed)
    kinds = {finding.kind for finding in findings}
    if path.stem == "shared-read-after-write":
        kinds -= {"uninitialized-read"}  # A shuffled reader can win the race.
    assert kinds == {planted_kind(path)} - {"none"}

    lines = enumerate(path.read_text().splitlines(), 1)
    marked = {number for number, line in lines if line.endswith("// here")}
    events = [event for finding in findings for event in (finding.event, *finding.related)]
    assert marked <= {event.location.line for event in events}


@pytest.mark.parametrize("chip", CHIPS)
def test_a_race_names_both_threads(chip):
    (path,) = (path for path in FAULTS if path.stem == "global-write-write")
    (race,) = findings_in(path, chip)
    sides = (race.event, *race.related)
    assert {side.block for side in sides} == {(0, 0, 0), (1, 0, 0)}
    assert sides[0].thread == sides[1].thread
