import base64
import os
import pathlib
import shutil
import subprocess
from dataclasses import replace

import lxml.etree
import lxml.html
import numpy as np
import pytest
from PIL import Image

from adanet_tfx.model_card import HeadCard
from tests.components.evaluator.executing import run_evaluator, write_examples
from tests.components.evaluator.linear import CHURN, Linear, churn_rows

SCRIPT = "<script>document.title='run'</script>"
IMAGE = '"><img src=x onerror=alert(1)>'
FORMULA = r"$\frac{$ & <b>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A page on which every name that a user controls looks like markup."""
    folder = tmp_path_factory.mktemp("page")
    rows = churn_rows(400)
    rows[SCRIPT] = rows.pop("a")
    rows["city"][:100] = IMAGE.encode()
    rows["churn"][rows["churn"] == b"yes"] = b"{{ 7 * 7 }}"
    shared = {"features": (SCRIPT, "b"), "heads": (replace(CHURN, classes=("no", "{{ 7 * 7 }}")),)}
    model = Linear({FORMULA: (0.6, [[3], [0]]), "t1_b": (0.4, [[0], [-2]])}, **shared)
    outcome = run_evaluator(
        folder,
        examples=write_examples(folder, rows),
        model=model.export(folder),
        baseline_model=Linear.of(1, 0, **shared).export(folder),
        search=model.search(rows=3600, loss=0.45, constant_loss=0.69, standard_error=0.01),
        options={"slices": ["city"]},
    )
    return pathlib.Path(outcome.folder, "report.html")


def assert_reads_as_text(html):
    page = lxml.html.fromstring(html)
    assert page.findtext(".//title").startswith("Blessed")
    assert [heading.text_content() for heading in page.xpath("//h1 | //h2")] == [
        "Blessed",
        "Metrics",
        "The search",
        "The ensemble",
        "Slices",
        "Calibration",
        "Confusion",
        "Feature importance",
    ]
    for name in (SCRIPT, IMAGE, FORMULA, "{{ 7 * 7 }}", "candidate_9"):
        assert name in page.text_content()
    assert not page.xpath("//script | //link | //*[@href or @onerror]")
    return page


def test_the_page_is_self_contained_and_names_stay_text(report):
    sources = assert_reads_as_text(report.read_bytes()).xpath("//@src")
    prefix = "data:image/svg+xml;base64,"
    assert [source.startswith(prefix) for source in sources] == [True] * 3
    ensemble = lxml.etree.fromstring(base64.b64decode(sources[1].removeprefix(prefix)))
    assert FORMULA in ensemble.itertext()


def test_many_classes_and_slices_make_a_short_page(tmp_path):
    rng = np.random.default_rng(0)
    rows, coefficients = churn_rows(3000), rng.normal(size=(3, 100)) * 3
    head = HeadCard(name="kind", task="multiclass", logits_dimension=100)
    model = Linear.of(*coefficients, heads=(head,))
    rows["kind"] = (model.explain(rows)["logits"] + rng.gumbel(size=(3000, 100))).argmax(axis=1)
    rows["shop"] = np.arange(3000) % 1000
    outcome = run_evaluator(
        tmp_path,
        examples=write_examples(tmp_path, rows),
        model=model.export(tmp_path),
        options={"slices": ["shop"]},
    )
    assert [one.rows for one in outcome.evaluation.heads[0].slices] == [3] * 1000
    page = lxml.html.parse(os.path.join(outcome.folder, "report.html")).getroot()
    assert len(page.xpath("//tr")) < 50
    assert "of 1,000" in page.text_content()


def chromium(profile, *arguments):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    assert browser, "Install Chromium, and put it on PATH."
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", *offline]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={profile}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, timeout=120).stdout


@pytest.mark.browser
def test_a_browser_runs_nothing_and_draws_the_charts(report, tmp_path):
    assert_reads_as_text(chromium(tmp_path, "--dump-dom", report.as_uri()))
    shot = tmp_path / "page.png"
    chromium(tmp_path, f"--screenshot={shot}", "--window-size=1000,1400", report.as_uri())
    pixels = np.asarray(Image.open(shot).convert("RGB"))
    # The search chart alone is orange, and the header alone is this green.
    assert (pixels == (0xC2, 0x57, 0x0C)).all(axis=2).sum() > 20
    assert (pixels[:300] == (0xEE, 0xF8, 0xF1)).all(axis=2).mean() > 0.3
