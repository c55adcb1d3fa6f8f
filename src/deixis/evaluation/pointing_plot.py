"""The ROC plot of canonical frames."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from deixis.errors import InputError
from deixis.evaluation.metrics.pointing import area_under
from deixis.geometry import Floats
from deixis.io.files import replacing


def check_plot_format(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot tell a plot's format from the name {path}; end it in .png, .svg or .pdf")


def plot_roc(curves: Mapping[str, tuple[Floats, Floats]], path: Path) -> None:
    check_plot_format(path)
    figure = Figure((4.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*curve, label=f"{name} (area {area_under(curve):.2f})".replace("$", r"\$"))
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", title="Canonical frames")
    axes.legend(loc="lower right")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)
