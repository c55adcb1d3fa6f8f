"""Print each dependency pinned to the lowest version that pyproject.toml declares, one a line."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
for requirement in project["tool"]["hatch"]["metadata"]["hooks"]["custom"]["dependencies"]:
    print("==".join(re.match(r"([\w-]+)>=([\w.]+)", requirement).groups()))
