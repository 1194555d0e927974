import re
import sys


def test_the_examples_of_the_page_run_as_written(repository, command, tmp_path):
    for folder in ("benchmarks", "test"):
        (tmp_path / folder).symlink_to(repository / folder)
    page = (repository / "docs/running.md").read_text()
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", page, re.M | re.S)
    assert len(blocks) == 2
    for language, text in blocks:
        result = command(*{"sh": ["bash", "-e"], "python": [sys.executable]}[language], "-c", text)
        assert result.returncode == 0, result.stderr
