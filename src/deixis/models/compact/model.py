"""`compact`: which components it is made of."""

from pathlib import Path

from deixis.attributes.describer import Describer
from deixis.backends.dino_body.estimator import DinoBody
from deixis.backends.dino_body.network import BodyNetwork
from deixis.backends.guided_filter import GuidedFilter
from deixis.backends.ocr import RapidOcr
from deixis.backends.owlvit.detector import OWL_VIT, OwlVit
from deixis.backends.owlvit.people import OwlVitPeople, PersonClassifier
from deixis.backends.sam import SAM, Sam
from deixis.backends.siglip import SIGLIP, Siglip
from deixis.backends.whisper import WHISPER
from deixis.grounding.chooser import Chooser
from deixis.grounding.head import GroundingHead
from deixis.grounding.judge import Judge
from deixis.grounding.logical import LogicalGrounder
from deixis.models.compact.weights import CompactWeights
from deixis.models.pipeline import Pipeline
from deixis.perception import Networks
from deixis.runtime.batching import shares_passes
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
    networks = networks_of(detector, weights.finder, weights.body, place)
    model = Pipeline(
        name,
        networks,
        LogicalGrounder(
            Chooser(loaded(GroundingHead(), weights.chooser), detector), loaded(Judge(), weights.judge)
        ),
        Describer(weights.describer),
    )
    model.lanes, model.shares_passes = place.lanes, shares_passes(place.device)
    model.torch_modules = [each.modules for each in vars(networks).values() if hasattr(each, "modules")]
    return model


def networks_of(detector: OwlVit, finder: Weights, body: Weights, place: Placement) -> Networks:
    return Networks(
        detector=detector,
        people=OwlVitPeople(detector, loaded(PersonClassifier(), finder)),
        body=DinoBody(loaded(BodyNetwork(), body), *place),
        segmenter=GuidedFilter(place.device),
        encoder=Siglip(*place),
        reader=RapidOcr(),
        outliner=Sam(*place),
    )


def download() -> list[Path]:
    """The OCR models are in their package's wheel."""
    return [file for repository in (OWL_VIT, SIGLIP, SAM, WHISPER) for file in repository.fetch_all()]
