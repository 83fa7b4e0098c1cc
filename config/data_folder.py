"""The data folder: the embedded database and broker, keys, documents and snapshots."""

import os
from pathlib import Path

from platformdirs import user_data_path

# `demo` and `serve` each leave their mark, so that synthetic and real patients never share a folder.
DEMO_MARK = "demo.mark"
SERVE_MARK = "serve.mark"
EMBEDDED_DATABASE = "cardiomine.sqlite3"


def data_folder(default_name: str = "cardiomine") -> Path:
    folder = Path(os.environ.get("CARDIOMINE_HOME") or user_data_path(default_name)).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
