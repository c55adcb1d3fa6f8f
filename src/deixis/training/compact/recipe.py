"""`deixis train compact`: the body network, then the person finder, then the chooser on top of both."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from deixis.datasets.folder import DataFolder, is_held_out
from deixis.errors import InputError
from deixis.models.compact.body import Body
from deixis.models.compact.detector import Detector
from deixis.models.compact.heads import SHIPPED, Heads, as_stored
from deixis.models.compact.people import PersonFinder, Surveyor
from deixis.models.compact.queries import Queries
from deixis.runtime.folders import read_manifest
from deixis.runtime.hardware import choose_device, fastest_dtype
from deixis.runtime.packing import has_int8
from deixis.runtime.weights import load_learned
from deixis.training.compact.body_stage import STEPS as BODY_STEPS
from deixis.training.compact.body_stage import train_body
from deixis.training.compact.chooser_examples import (
    HELD_OUT_PERCENT,
    ExampleMaker,
    layout_examples,
    photos_to_learn_from,
)
from deixis.training.compact.chooser_stage import train_chooser
from deixis.training.compact.finder_stage import train_finder
from deixis.training.loop import Schedule
from deixis.training.runs import open_run

STEPS = {"body": BODY_STEPS, "finder": 1200, "chooser": 800}
"""Each stage's length from scratch. Tuning takes a quarter of it."""


@dataclass(frozen=True)
class Settings:
    data: Path
    start: str | None = None
    """`compact` or a run's folder, to tune; None to start from the pretrained backbones alone."""
    stages: tuple[str, ...] = tuple(STEPS)
    """The stages to train. The others are copied from `start`."""
    steps: int | None = None
    """For each stage, in place of its usual length."""
    batch_size: int = 16
    """The body network's crops a step."""
    seed: int = 0


def train_compact(settings: Settings, out: Path, *, device: str | None = None, workers: int = 0) -> None:
    """Train into the folder `out`, which then loads as a model. Run it again to resume."""
    if unknown := set(settings.stages) - STEPS.keys():
        raise InputError(f"there is no stage {min(unknown)!r}; the stages are {', '.join(STEPS)}")
    if settings.start is None and set(settings.stages) != STEPS.keys():
        raise InputError("the stages that are left out must come from somewhere: add --start compact")
    data, place = DataFolder(settings.data, "train"), choose_device(device)
    start = None
    if settings.start is not None:
        start = Heads.read(SHIPPED if settings.start == "compact" else Path(settings.start))
    heads = dict(vars(start)) if start else {}

    def schedule(stage: str) -> Schedule:
        return Schedule(settings.steps or STEPS[stage] // (4 if start else 1), settings.seed)

    record = asdict(replace(settings, data=settings.data.resolve()))
    with open_run(out, {"model": "compact", **record}, on_cpu=place.type == "cpu") as is_leader:
        if read_manifest(out):
            return
        if "body" in settings.stages:
            body_schedule = replace(schedule("body"), workers=workers)
            weights = train_body(data, heads.get("body"), body_schedule, settings.batch_size, out, place)
            heads["body"] = as_stored(weights)  # later stages must see what users will

        detector = Detector(place, fastest_dtype(place), int8=has_int8(place))
        if "finder" in settings.stages:
            photos = [
                each for each in photos_to_learn_from(data) if not is_held_out(each.path, HELD_OUT_PERCENT)
            ]
            weights = train_finder(photos, detector, heads.get("finder"), schedule("finder"), out / "finder")
            heads["finder"] = as_stored(weights)

        if "chooser" in settings.stages:
            finder, queries = PersonFinder(), Queries(detector, capacity=200_000)
            load_learned(finder, heads["finder"])
            body = Body(heads["body"], place, fastest_dtype(place), int8=has_int8(place))
            examples = ExampleMaker(Surveyor(detector, finder), body, queries, settings.seed).make(data)
            layouts = layout_examples(data.layouts())
            heads["chooser"] = train_chooser(
                examples, layouts, queries, heads.get("chooser"), schedule("chooser"), out
            )

        if is_leader:
            Heads(**heads).write(out)
