"""Write dataset/: what `belcb push` sends for core, its parts and their twins.

Run it when rows, the card or the prompt change. `belcb submit` keeps its results current.
"""

import shutil
from pathlib import Path

from belcb.base.paths import SUBMITTED_RESULTS
from belcb.evaluation.results.record import read_results
from belcb.publishing.push import hub_files, read_editions

DATASETS = ("core", "core:en", "core:be-latn", "words:ru")
FOLDER = Path(__file__).resolve().parents[1] / "dataset"


def main() -> None:
    files = hub_files(read_editions(DATASETS), read_results(SUBMITTED_RESULTS), FOLDER.name)
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, content in files.items():
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / name).write_bytes(content)
    print(f"Wrote {len(files)} files to {FOLDER.name}/.")


if __name__ == "__main__":
    main()
