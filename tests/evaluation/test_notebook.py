"""examples/roster.ipynb, where only one of the roster's models can be had, and that one is tiny."""

from zipfile import ZipFile

import nbformat
from nbclient import NotebookClient

from support.launching import CHECKOUT

MODEL = "TinyLlama/TinyLlama-1.1B-Chat-v1.0"


def test_the_notebook_scores_what_it_can_and_packs_the_results(hub, llama, tmp_path):
    hub.add_model(MODEL, llama)
    notebook = nbformat.read(CHECKOUT / "examples/roster.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    cells[0].source += '\nOUT, TIERS, DATASETS = "my scores", [1, 4], ["frames"]'
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    plan, run = ("".join(output.text for output in cell.outputs) for cell in cells[-3:-1])
    assert "Models to run: 1 of 9." in plan
    assert "Set OPENAI_API_KEY." in plan
    assert f"- {MODEL}" in run.partition("Tier 4: ")[2]
    files = ZipFile(tmp_path / "belcb-results.zip").namelist()
    assert "report/index.html" in files
    assert sum(name.startswith("results/frames_TinyLlama") for name in files) == 1
