import runpy
from pathlib import Path

import pytest

HOOK = runpy.run_path(Path(__file__).parents[2] / "scripts" / "dependencies.py")


@pytest.mark.parametrize(
    ("installed", "required"),
    [([], "opencv-python-headless"), (["opencv_python"], "opencv-python"),
     (["opencv-contrib-python", "numpy"], "opencv-contrib-python")],
)  # fmt: skip
def test_a_host_keeps_its_own_opencv(tmp_path, installed, required):
    for name in installed:
        (folder := tmp_path / f"{name}-4.12.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 4.12\n")
    assert HOOK["opencv_in"]([str(tmp_path)]) == required
