import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from maskwright.files.exports import ExportOptions, make_export
from maskwright.files.photos import find_photos


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save():
    """Write upright pixels as a photo, stored in an EXIF orientation."""

    def write(name, pixels, orientation=1):
        exif = Image.Exif()
        exif[274] = orientation
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        stored = np.rot90(pixels, {1: 0, 3: 2, 6: 1, 8: 3}[orientation])
        Image.fromarray(stored).save(name, exif=exif, quality=98, subsampling=0)

    return write


@pytest.fixture
def export():
    """Export the objects of each photo in `photos`. Return the folder."""

    def write(format, objects, known=None, photos="photos", times=None, matte=None, **options):
        made = make_export(
            format, find_photos(Path(photos)), ExportOptions(**options), matte, times
        )
        classes = known or list({c for each in objects for c in each.categories.values()})
        made.check_classes(classes)
        files = made.set_files(dict(enumerate(objects)), classes)
        for index, each in enumerate(objects):
            own = made.photo_files(index, each, classes)
            assert sorted(own) == sorted(made.names(index))
            files |= own
        for name, data in files.items():
            (path := Path("out", made.folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return Path("out", made.folder)

    return write


@pytest.fixture
def colmap():
    """Run a pycolmap script in its own process, since its libraries clash with Pillow's."""

    def run(script):
        command = [sys.executable, "-c", f"import numpy as np, pycolmap\n{script}"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout

    return run
