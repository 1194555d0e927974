import re

from lowerdeck.pipelines.reference import reference_page


def test_the_pass_reference_is_up_to_date(repository):
    page = (repository / "docs/passes.md").read_text()
    assert page == reference_page(), "run scripts/generate-docs"


def test_the_tutorial_runs_as_written(repository, command, tmp_path):
    page = (repository / "docs/tutorial.md").read_text()
    blocks = re.findall(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", page, re.M | re.S)
    assert len(blocks) == 8
    for language, file, text in blocks:
        if language == "sh":
            result = command("bash", "-e", "-c", text)
            assert result.returncode == 0, result.stdout + result.stderr
        else:
            (tmp_path / file).write_text(text)


def test_links_between_pages_lead_somewhere(repository):
    for page in [repository / "README.md", *repository.glob("docs/*.md")]:
        for path, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if section:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
                assert section in anchors, (page.name, path, section)
