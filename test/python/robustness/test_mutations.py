import subprocess
import sys
from pathlib import Path


def test_damaged_input_ends_in_a_result_or_a_clear_message():
    script = Path(__file__).with_name("mutations.py")
    run = subprocess.run([sys.executable, script, "100"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "'result'" in run.stdout
    assert "'message'" in run.stdout
