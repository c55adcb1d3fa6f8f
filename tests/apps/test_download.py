import os
import subprocess
import sys

import pytest
from huggingface_hub import constants

from deixis import models
from deixis.samples import TWO_PEOPLE

pytestmark = pytest.mark.slow

USE = f"""
import socket
socket.socket.connect = None  # any use of the network is now an error
import deixis
from deixis.backends.whisper import WHISPER
scene = deixis.load().look({str(TWO_PEOPLE)!r})
print(len(scene.find("the photographer", parts=True, caption=True).matches), scene.find("number 5").reason)
WHISPER.fetch_all()
"""


def test_what_download_fetches_is_enough(cli, tmp_path):
    assert cli("download").status == 0
    for file in models.download():  # a cache that holds those files and no others
        link = tmp_path / file.relative_to(constants.HF_HUB_CACHE)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file.resolve())
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", USE], env=environment, capture_output=True, text=True, check=False
    )
    assert done.stdout == "1 nobody_fits\n", done.stderr
