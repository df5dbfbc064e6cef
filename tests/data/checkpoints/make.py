"""Write a checkpoint of each small study: python -m tests.data.checkpoints.make

Files that exist are kept, since they stand for what users have on their disks.
"""

from pathlib import Path

from jaxlasso.engine.study.checkpoint import VERSION
from tests.studies import STUDIES


def main():
    folder = Path(__file__).parent / f"version-{VERSION}"
    folder.mkdir(exist_ok=True)
    for name, study in STUDIES.items():
        if not (file := folder / f"{name}.checkpoint").exists():
            study(checkpoint=file)


if __name__ == "__main__":
    main()
