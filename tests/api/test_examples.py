"""The manual's examples, the notebooks and the two-process script."""

import re
import socket
import sys

import pytest
from toolchain import ROOT, run

PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_on_a_page(page, device):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    assert "assert " in code
    exec(compile(code, page.name, "exec"), {})


@pytest.mark.examples
@pytest.mark.parametrize("name", ["tour", "paged_cache", "images_and_audio"])
def test_a_notebook(name):
    import nbclient
    import nbformat

    notebook = nbclient.execute(
        nbformat.read(ROOT / f"examples/{name}.ipynb", 4), cwd=ROOT / "examples"
    )
    assert any(
        "image/png" in output.get("data", {})
        for cell in notebook.cells
        for output in cell.get("outputs", [])
    )


@pytest.mark.examples
def test_two_processes_hand_blocks_over():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    done = run(
        "mlx.launch",
        "-n",
        2,
        "--starting-port",
        port,
        sys.executable,
        "examples/kv_handover.py",
        timeout=120,
        input="",
    )
    assert "received 3 blocks intact" in done.stdout
