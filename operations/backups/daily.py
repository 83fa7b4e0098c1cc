from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from operations.backups.taking import holds_data, take_backup

EVERY = timedelta(days=1)


def back_up_if_due(folder: Path, keep: int) -> None:
    """Old archives go only once a new one is whole."""
    now = timezone.now()
    earlier = sorted(folder.glob("cardiomine-????????-??????.zip"))
    if not holds_data() or (earlier and earlier[-1].stat().st_mtime > (now - EVERY).timestamp()):
        return
    for cut_short in folder.glob("cardiomine-????????-??????.zip.unfinished"):
        cut_short.unlink()
    take_backup(folder / f"cardiomine-{now:%Y%m%d-%H%M%S}.zip")
    for old in earlier[::-1][keep - 1 :]:
        old.unlink()
