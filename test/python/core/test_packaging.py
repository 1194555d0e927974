import os
import tomllib


def test_every_package_is_listed(repository):
    listed = tomllib.loads((repository / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = [
        os.path.relpath(folder, repository / "src").replace(os.sep, ".")
        for folder, _, files in os.walk(repository / "src/lowerdeck", followlinks=True)
        if any(file.endswith(".py") for file in files)
    ]
    assert listed["packages"] == sorted(found)
