"""Runs each page's `python` and `sh` blocks, in order, in a folder that holds `churn.csv`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.pipelines.customers import customers

REPOSITORY = Path(__file__).parents[1]
PAGES = [*REPOSITORY.glob("*.md"), *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.docs
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    table = customers(600).rename(columns={"charge": "monthly_charge"})
    table.insert(0, "customer_id", [f"C{i:05}" for i in range(600)])
    table.insert(4, "signup", np.datetime64("2024-06-30") - 30 * table["tenure"].to_numpy())
    table.to_csv(tmp_path / "churn.csv", index=False)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, runner in (("sh", ["bash", "-e"]), ("python", [sys.executable])):
        script = tmp_path / f"page.{language}"
        script.write_text("\n".join(blocks(page, language)))
        subprocess.run([*runner, script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub("^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        destination = page.parent / target if target else page
        assert destination.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", destination.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in slugs, f"{target}#{anchor}"
