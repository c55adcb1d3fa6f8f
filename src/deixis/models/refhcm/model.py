"""RefHCM behind the interface that all models share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
import torch
from PIL import Image

from deixis.errors import InputError, ModelError, UnsupportedError
from deixis.geometry import Box
from deixis.io.terminal import printable
from deixis.language.checking import check_phrase, check_script
from deixis.language.phrases import Phrase
from deixis.media.images import ImageSource
from deixis.models.interface import Model
from deixis.models.refhcm.generation.confidence import joint_scores
from deixis.models.refhcm.generation.decoding import DECODINGS, DecodedPerson
from deixis.models.refhcm.generation.kernels import prepare
from deixis.models.refhcm.generation.keypoint_formats import FORMATS
from deixis.models.refhcm.modeling.resnet import merge_image
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.storage.sources import AUTHORS_VQVAE, read_bundle
from deixis.models.refhcm.tokens.coordinates import (
    dispense_box,
    dispense_keypoints,
    locate_keypoints,
    merge_box,
)
from deixis.models.refhcm.tokens.parsing import dispense_parts
from deixis.models.scene import Finding, Scene
from deixis.results import Answer, Details, Match, Pose
from deixis.runtime.hardware import choose_device, fastest_dtype

_ANYONE = "person"
"""The phrase in the prompt when a box is given. The box, forced into the output, says who is meant."""


def load(
    source: str | Path, device: str | None, precision: str = "auto", decoding: str = "grammar"
) -> "RefHCM":
    """Load `refhcm`, `refhcm-tuned`, or the file, folder or hub id in a path."""
    if decoding not in DECODINGS:
        raise InputError(f"there is no decoding {decoding!r}; give {', '.join(DECODINGS)}")
    place = choose_device(device)
    # The reference is there to give the authors' very tokens, which reduced precision would change.
    precision = "float32" if decoding == "reference" else precision
    name = source if isinstance(source, str) else f"refhcm:{source.as_posix()}"
    return RefHCM(read_bundle(source), name, place, precision, decoding)


class RefHCM(Model):
    """Always answers with exactly one person. It keeps no state, so threads may share it."""

    def __init__(
        self, bundle: Bundle, name: str, device: torch.device, precision: str, decoding: str = "grammar"
    ) -> None:
        """Takes over `bundle`, whose networks are converted in place and cannot be trained afterwards."""
        self.name = name
        self.text = bundle.text
        dtype = fastest_dtype(device, precision)
        self.network = prepare(bundle.network, device, dtype, exact=precision != "auto")
        self.vqvae = None if bundle.vqvae is None else bundle.vqvae.eval().to(device, dtype)
        self.torch_modules = [each for each in (self.network, self.vqvae) if each is not None]
        self.decoding = DECODINGS[decoding](self.network, self.text)

    def find_many(
        self,
        questions: Iterable[tuple[ImageSource, str]],
        *,
        pose: bool = False,
        parts: bool = False,
        caption: bool = False,
        batch_size: int = 4,
    ) -> Iterator[Answer]:
        """`look(image).find(text)` for each (image, text), in order. A batch shares each decoder step."""
        if batch_size < 1:
            raise InputError(f"a batch holds at least one question, not {batch_size}")
        waiting = iter(questions)
        while batch := list(islice(waiting, batch_size)):
            phrases = [check_phrase(text) for _, text in batch]
            check_script(" ".join(phrases), self.scripts)
            scenes = [cast("RefHCMScene", self.look(image)) for image, _ in batch]
            people = [
                DecodedPerson(scene.patches, phrase) for scene, phrase in zip(scenes, phrases, strict=True)
            ]
            self.generate(people, Details(pose, parts, caption))
            for scene, person, (_, text) in zip(scenes, people, batch, strict=True):
                yield scene._answer([self.dispense(person, scene.picture.size)], text=text)

    def generate(self, people: Sequence[DecodedPerson], details: Details) -> None:
        """Fill in each person's token sequences."""
        self._check_trained_for(details, given_box=bool(people[0].box))
        if details.parts and self.vqvae is None:
            raise ModelError(
                f"{self.name} cannot give parts without its VQ-VAE: put {AUTHORS_VQVAE} beside it"
            )
        self.decoding.complete(people, details, None if self.vqvae is None else self.vqvae.config)

    def dispense(self, person: DecodedPerson, size: tuple[int, int]) -> Match:
        """Turn token sequences into pixels and words, for a picture of this width and height."""
        pose = parts = caption = None
        if (found := person.keypoints) is not None:
            places = locate_keypoints(self.text, found.tokens)
            points = dispense_keypoints(found.tokens, places, size)
            pose = Pose(np.column_stack([points, joint_scores(found, places, size)]))
        if person.codes is not None and self.vqvae is not None:
            parts = dispense_parts(self.vqvae, person.box, person.codes, size)
        if person.caption is not None:
            caption = printable(self.text.decode(person.caption))  # byte-level pieces can spell anything
        return Match(dispense_box(person.box, size), person.score, pose, parts, caption)

    def _check_trained_for(self, details: Details, *, given_box: bool) -> None:
        """A task that was never trained would answer with noise."""
        config = self.network.config
        tasks, is_boxed = set(config.tasks), FORMATS[config.keypoints].boxed
        lacking = {
            "find people": not given_box and tasks <= {"rhrc"},
            "give poses": details.pose and "rkpt" not in tasks,
            "give the pose in a box": details.pose and given_box and not is_boxed,
            "give parts": details.parts and "rpar" not in tasks,
            "give captions": details.caption and "rhrc" not in tasks,
        }
        if job := next((job for job, lacks in lacking.items() if lacks), None):
            raise UnsupportedError(f"the model {self.name} was not trained to {job}; use compact or refhcm")

    def _look(self, picture: Image.Image, path: str | None) -> "RefHCMScene":
        return RefHCMScene(self, picture, path)


class RefHCMScene(Scene):
    """Keeps the ResNet's patches. The encoder mixes them with the prompt, so it runs again for each one."""

    def __init__(self, model: RefHCM, picture: Image.Image, path: str | None) -> None:
        super().__init__(model, picture, path)
        self._model = model
        pixels = merge_image(picture, model.network.config.image_size)
        with torch.inference_mode():
            self.patches = model.network.see(pixels[None].to(model.network.device))[0]

    def _find(self, phrase: Phrase, details: Details, best: bool) -> Finding:
        return Finding([self._match(DecodedPerson(self.patches, phrase.text or ""), details)])

    def _describe(self, box: Box, details: Details) -> Match:
        person = DecodedPerson(self.patches, _ANYONE, merge_box(box, self.picture.size))
        return replace(self._match(person, details), box=box)

    def _match(self, person: DecodedPerson, details: Details) -> Match:
        self._model.generate([person], details)
        return self._model.dispense(person, self.picture.size)
