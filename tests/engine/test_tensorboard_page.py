"""TensorBoard itself, in Chromium."""

import base64
import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request

import pytest

from tests.engine.test_summaries import search

pytestmark = pytest.mark.browser

# TensorBoard's dashboards are in shadow trees.
ALL_TEXT = """(function text(node) {
  if (node.nodeType == Node.TEXT_NODE) return node.data;
  if (node.tagName == 'STYLE' || node.tagName == 'SCRIPT') return '';
  return [...node.childNodes, node.shadowRoot].filter(Boolean).map(text).join(' ');
})(document)"""


def eventually(attempt):
    deadline = time.monotonic() + 90
    while not (result := attempt()) and time.monotonic() < deadline:
        time.sleep(0.3)
    return result


@pytest.fixture(scope="module")
def tensorboard(tmp_path_factory):
    model = search(tmp_path_factory.mktemp("model"))
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", model.model_dir]
    command += ["--host", "127.0.0.1", "--port", "0", "--load_fast", "false"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if "http://127.0.0.1" in line)
            address = next(word for word in line.split() if word.startswith("http://"))
            runs = f"{address}data/plugin/scalars/tags"
            assert eventually(
                lambda: "subnetwork/t1_product/eval" in json.load(urllib.request.urlopen(runs))
            )
            yield address
        finally:
            server.kill()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Returns a function that sends a DevTools command."""
    import websocket

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium, and put it on PATH."
    profile = tmp_path_factory.mktemp("profile")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--remote-debugging-port=0", "--window-size=1400,1000", f"--user-data-dir={profile}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    with subprocess.Popen([program, *flags, "about:blank"], stderr=subprocess.DEVNULL) as process:
        try:
            announced = profile / "DevToolsActivePort"
            port = eventually(lambda: announced.exists() and announced.read_text().split())[0]

            def pages():
                targets = json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/json"))
                return [target for target in targets if target["type"] == "page"]

            address = eventually(pages)[0]["webSocketDebuggerUrl"]
            connection = websocket.create_connection(address, suppress_origin=True)

            def send(method, **params):
                connection.send(json.dumps({"id": 1, "method": method, "params": params}))
                return json.loads(connection.recv())["result"]

            yield send
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("tab", "expected"),
    [
        (
            "scalars",
            ["subnetwork/t0_chatty", "ensemble/t1_product_grow", "mixture_weight_norms", "own"],
        ),
        ("text", ["architecture", "step 20", "step 40", "| chatty | product |"]),
        ("graphs", ["Main Graph", "t0_chatty", "t1_product"]),
        ("histograms", ["mixture_weights/adanet/adanet_weighted_ensemble"]),
    ],
)
def test_the_tab_shows_the_search(tensorboard, browser, tmp_path, tab, expected):
    browser("Page.navigate", url=f"{tensorboard}?tab={tab}#{tab}")

    def missing():
        shown = browser("Runtime.evaluate", expression=ALL_TEXT).get("result", {}).get("value", "")
        return [text for text in expected if text not in " ".join(shown.split())]

    eventually(lambda: not missing())
    (tmp_path / "page.png").write_bytes(base64.b64decode(browser("Page.captureScreenshot")["data"]))
    assert not missing(), f"see {tmp_path}/page.png"
