"""Runs each page's blocks of Python in order, in a folder of its own."""

import re

import pytest

import cogway
from harness import EXAMPLES, ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if BLOCK.search(page.read_text())
]
# These pages' Python reads the folder that a command of theirs has written.
RUNS = {
    "debugging.md": {"mode": "eager", "dump": "*ln_f*"},
    "lora.md": {"lora_rank": 2},
}


def test_the_manual_is_among_them():
    assert ROOT / "docs" / "python.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, model, data):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "examples").symlink_to(EXAMPLES)
    if page.name in RUNS:
        cogway.compile(model, **RUNS[page.name]).fit(data, steps=1, output="run")

    text = page.read_text()
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # So that a traceback shows the page's own lines.
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, page, "exec"), names)
