"""`deixis train compact`: the body network, then the person finder, then the chooser and its judge."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from accelerate import PartialState

from deixis.backends.owlvit.detector import OwlVit
from deixis.datasets.folder import DataFolder, is_held_out
from deixis.datasets.readers.coco import Photo
from deixis.errors import InputError
from deixis.grounding.chooser import Chooser
from deixis.grounding.head import GroundingHead
from deixis.models.compact import SHIPPED
from deixis.models.compact.model import networks_of, spotter_of
from deixis.models.compact.weights import NETWORKS, CompactWeights, as_stored
from deixis.runtime.folders import read_manifest, weight_files
from deixis.runtime.placement import Placement
from deixis.runtime.weights import loaded
from deixis.training.compact.body.stage import train_body
from deixis.training.compact.chooser.examples import (
    ExampleMaker,
    layout_examples,
    photos_to_learn_from,
)
from deixis.training.compact.chooser.stage import train_chooser
from deixis.training.compact.describer import train_describer
from deixis.training.compact.finder.owlvit import tune_classifier
from deixis.training.compact.finder.stage import train_finder
from deixis.training.compact.judge.stage import train_judge
from deixis.training.compact.old_runs import convert_run, old_finder_in
from deixis.training.loop import Schedule
from deixis.training.runs import open_run

STEPS = {"body": 12_000, "finder": 1600, "chooser": 800}
"""Each stage's length from scratch. Tuning takes a quarter of it."""

_JUDGE_STEPS = 600
_FINDER_HELD_OUT = 12  # percent
_FINDER_PHOTOS = 2000  # each costs five passes of DETR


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


def train_compact(
    settings: Settings, out: Path, *, device: str | None = None, workers: int = 0, overwrite: bool = False
) -> None:
    """Train into the folder `out`, which then loads as a model. Run it again to resume."""
    if unknown := set(settings.stages) - STEPS.keys():
        raise InputError(f"there is no stage {min(unknown)!r}; the stages are {', '.join(STEPS)}")
    if settings.start is None and set(settings.stages) != STEPS.keys():
        raise InputError("the stages that are left out must come from somewhere: add --start compact")
    data, placement = DataFolder(settings.data, "train"), Placement.choose(device)
    place = placement.device
    start = None
    if settings.start is not None:
        start = CompactWeights.read(SHIPPED if settings.start == "compact" else Path(settings.start))
    trained = {name: getattr(start, name) for name in NETWORKS} if start else {}
    finder_on = start.finder_on if start else "detr"

    needs_regions = start.needs_regions if start else False

    def schedule(stage: str) -> Schedule:
        return Schedule(settings.steps or STEPS[stage] // (4 if start else 1), settings.seed)

    record = asdict(replace(settings, data=settings.data.resolve()))
    inputs = data.sources() + (weight_files(Path(settings.start)) if settings.start else [])
    with open_run(
        out, {"model": "compact", **record}, inputs, on_cpu=place.type == "cpu", overwrite=overwrite
    ) as is_leader:
        if read_manifest(out):
            return
        if is_leader:
            convert_run(out)
        PartialState().wait_for_everyone()
        if "body" in settings.stages:
            body_schedule = replace(schedule("body"), workers=workers)
            weights = train_body(
                data, trained.get("body"), body_schedule, settings.batch_size, out / "body-network", place
            )
            trained["body"] = as_stored(weights)  # later stages must see what users will

        detector = OwlVit(*placement)
        if "finder" in settings.stages:
            if begun := old_finder_in(out):
                finder_on, trained["finder"] = "owlvit", begun
            rest = trained.get("finder"), schedule("finder"), out / "finder"
            if finder_on == "detr":
                weights = train_finder(_unseen_by_detr(data), placement, *rest)
            else:
                weights = tune_classifier(photos_to_learn_from(data), detector, trained["finder"], *rest[1:])
            trained["finder"] = as_stored(weights)

        if "chooser" in settings.stages:
            networks = networks_of(
                detector,
                spotter_of(finder_on, trained["finder"], detector, placement),
                trained["body"],
                placement,
            )
            examples = ExampleMaker(networks, detector, settings.seed).make(data)
            layouts = layout_examples(data.layouts())
            kept_from, trained["chooser"] = train_chooser(
                examples, layouts, detector, trained.get("chooser"), schedule("chooser"), out
            )

            chooser = Chooser(
                loaded(GroundingHead(), as_stored(kept_from)), detector, needs_regions=needs_regions
            )
            earlier = start or CompactWeights.read()  # for data with too few phrases
            trained["judge"] = train_judge(
                data, networks, chooser, earlier.judge, Schedule(_JUDGE_STEPS, settings.seed), out / "judge"
            )
            trained["describer"] = train_describer(data, networks, earlier.describer)

        if is_leader:
            CompactWeights(**trained, finder_on=finder_on, needs_regions=needs_regions).write(out)


def _unseen_by_detr(data: DataFolder) -> list[Photo]:
    """It is too sure of the people in COCO's train2017, so from there come only some photos of nobody."""
    photos = [photo for photo in data.photos() if not is_held_out(photo.path, _FINDER_HELD_OUT)]
    unseen = [photo for photo in photos if photo.source_split != "train2017"][:_FINDER_PHOTOS]
    empty = [photo for photo in photos if photo.source_split == "train2017" and not photo.people]
    return unseen + empty[: len(unseen) // 10] or photos[:_FINDER_PHOTOS]
