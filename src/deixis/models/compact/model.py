"""`compact`: which components it is made of."""

from pathlib import Path

import torch
from torch import Tensor

from deixis.attributes.describer import Describer
from deixis.backends.detr.detector import DETR, Detr
from deixis.backends.detr.head import FinderHead
from deixis.backends.detr.people import DetrSpotter
from deixis.backends.dino_body.estimator import DinoBody
from deixis.backends.dino_body.network import BodyNetwork
from deixis.backends.guided_filter import GuidedFilter
from deixis.backends.ocr import RapidOcr
from deixis.backends.owlvit.detector import OWL_VIT, OwlVit
from deixis.backends.owlvit.people import OwlVitSpotter, PersonClassifier
from deixis.backends.sam import SAM, Sam
from deixis.backends.siglip import SIGLIP, Siglip
from deixis.backends.whisper import WHISPER
from deixis.grounding.chooser import Chooser
from deixis.grounding.default_grounder import DefaultGrounder
from deixis.grounding.head import GroundingHead
from deixis.grounding.judge import Judge
from deixis.models.compact.weights import CompactWeights
from deixis.models.pipeline import Pipeline
from deixis.perception import Networks
from deixis.perception.search import PeopleSearch, Spotter
from deixis.runtime.batching import shares_passes
from deixis.runtime.packing import has_int8
from deixis.runtime.placement import Placement
from deixis.runtime.weights import Weights, loaded


def load(source: str | Path, device: str | None, precision: str = "auto") -> Pipeline:
    """`source` is the name `compact`, or a training run's folder."""
    name, weights = (
        ("compact", CompactWeights.read())
        if isinstance(source, str)
        else (f"compact:{source}", CompactWeights.read(source))
    )
    place = Placement.choose(device, precision)
    detector = OwlVit(*place)
    spotter = spotter_of(weights.finder_on, weights.finder, detector, place)
    networks = networks_of(detector, spotter, weights.body, place)
    chooser = Chooser(loaded(GroundingHead(), weights.chooser), detector, needs_regions=weights.needs_regions)
    model = Pipeline(
        name, networks, DefaultGrounder(chooser, loaded(Judge(), weights.judge)), Describer(weights.describer)
    )
    model.lanes, model.shares_passes = place.workers, shares_passes(place.device)
    model.torch_modules = [
        each.modules for each in (spotter, *vars(networks).values()) if hasattr(each, "modules")
    ]
    return model


def spotter_of(fitted_on: str, finder: Weights, detector: OwlVit, place: Placement) -> Spotter:
    if fitted_on == "owlvit":
        return OwlVitSpotter(detector, loaded(PersonClassifier(), finder))
    head = loaded(FinderHead(), finder)
    return DetrSpotter(detr_on(place, head.ranges), head)


def detr_on(place: Placement, ranges: Tensor) -> Detr:
    """Its ResNet takes half of bfloat16's time in int8, so x86 uses that unless float32 is asked for."""
    is_quick = place.int8 or (place.dtype != torch.float32 and has_int8(place.device))
    return Detr(*place, ranges=ranges if is_quick else None)


def networks_of(detector: OwlVit, spotter: Spotter, body: Weights, place: Placement) -> Networks:
    return Networks(
        detector=detector,
        people=PeopleSearch(spotter),
        body=DinoBody(loaded(BodyNetwork(), body), *place),
        segmenter=GuidedFilter(place.device),
        encoder=Siglip(*place),
        reader=RapidOcr(),
        outliner=Sam(*place),
    )


def download() -> list[Path]:
    """The OCR models are in their package's wheel."""
    return [file for repository in (DETR, OWL_VIT, SIGLIP, SAM, WHISPER) for file in repository.fetch_all()]
