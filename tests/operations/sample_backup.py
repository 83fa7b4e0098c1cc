"""A small synthetic backup that every later release has to open, and what it has to find there.

Each release adds its own with `python -m tests.operations.sample_backup`.
"""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).with_name("backups")


def write_sample(folder):
    from tests.operations.installation import Installation

    archive = folder / f"{version('cardiomine')}.zip"
    with tempfile.TemporaryDirectory() as home:
        sample = Installation(home)
        sample.run("sample_registry:fill")
        found = sample.run("sample_registry:open_everything")
        sample.command("backup", "--unencrypted", archive)
    archive.chmod(0o644)
    archive.with_suffix(".json").write_text(json.dumps(found, indent=1) + "\n")
    return archive


if __name__ == "__main__":
    import os

    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    FOLDER.mkdir(exist_ok=True)
    print(write_sample(FOLDER))
