"""Throw mutated input at the parsers that deixis has of its own. Only a `DeixisError` may come back.

    python scripts/fuzz.py [SECONDS_EACH [SEED]]

It is too slow for CI. Each kind of crash is printed once, and the exit status is their number.
"""

import base64
import io
import json
import pickle
import random
import sys
import tempfile
import time
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import deixis
from deixis.apps.answers_file import AnswersFile
from deixis.apps.batch import read_requests
from deixis.datasets.examples.checking import check
from deixis.datasets.readers.coco import read_coco
from deixis.datasets.readers.mot import read_truth
from deixis.datasets.readers.pointing import read_pointing
from deixis.evaluation.suite import read_predictions
from deixis.export import Export
from deixis.io.pickles import read_plain_pickle
from deixis.language import lexicon
from deixis.language.phrases import parse
from deixis.language.possessives import possessive_in
from deixis.models.refhcm.modeling.network import Config, Network
from deixis.models.refhcm.storage.checkpoint import read_network
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.tokens import coordinates, parsing
from deixis.models.refhcm.tokens.prompts import phrase_prompt
from deixis.models.refhcm.tokens.vocabulary import BINS, CODES, VOCABULARY, TextCodec
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig
from deixis.results.requests import Request
from deixis.samples import TWO_PEOPLE

WORDS = ("the", "a", "two", "23", "0", "9" * 21, "man", "women", "people", "everyone", "left", "right", "of",
         "from", "in", "on", "not", "no", "and", "red", "coat", "number", "named", "that", "cup", "largest",
         "second", "'s", "-", ",", ".", "?", '"', "</s>", "<bin_5>", "é", "ß", "İ", "½", "²", "\u200b",
         "\x00", "\n", "\ufffd", "🙂", "")  # fmt: skip
ODD = (None, True, 0, -1, 1e308, 10**30, float("nan"), "", "x", "\0", "\ud800", "../" * 9, [], [[]], {},
       [0] * 4)  # fmt: skip
CLASSES = (lexicon.DETERMINERS, lexicon.PERSON_NOUNS, lexicon.PLACES, lexicon.RELATIONS, lexicon.DEGREES,
           lexicon.ORDINALS, lexicon.NUMBERS, lexicon.LINKS, lexicon.COLOUR_WORDS, lexicon.FUNCTION_WORDS,
           ("not", "without", "except", "and", "between", ",", "people", "row", "him", "of", "cup"),
           ("than", "from the", "number", "0", "7", "0th", '"a"', "on his", "last", "die", "左"))  # fmt: skip
SMALL = Config(16, 2, 16, 1, 1, (1, 1, 1), 2, 32)
SMALL_VQ = VQConfig((32,), 1, (), 32, 4, 4, 8, (8, 6))


def damaged(content: bytes) -> bytes:
    """Mostly near the start, where the headers are."""
    changed = bytearray(content)
    for _ in range(random.choice((1, 1, 2, 8))):
        at = random.randrange(min(len(changed), random.choice((100, 3000, 10**9))) or 1)
        new = random.choice(
            (b"", b"\t", b",", b"\n", b"-", b"9" * 30, b"nan", b"[" * 5000, random.randbytes(1))
        )
        changed[at : at + random.choice((0, 1, 1, 1, 9))] = new
    return bytes(changed)


def twisted(value: object) -> object:
    """JSON with one value, at any depth, replaced or left out."""
    if not isinstance(value, dict | list) or not value or random.random() < 0.15:
        return random.choice(ODD)
    copy, key = value.copy(), random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.1:
        del copy[key]
    else:
        copy[key] = twisted(value[key])
    return copy


def targets(folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    def stored(name: str, content: bytes) -> Path:
        (folder / name).write_bytes(content)
        return folder / name

    def spoilt(name: str, record: object) -> Path:
        clean = json.dumps(record).encode()
        return stored(name, damaged(clean) if random.random() < 0.3 else json.dumps(twisted(record)).encode())

    def phrase() -> str:
        return random.choice((" ", " ", "")).join(random.choices(WORDS, k=random.choice((1, 2, 4, 9, 60))))

    def sentence() -> str:
        """Of the grammar's own words, so that it gets far in."""
        return " ".join(random.choice(list(each)) for each in random.choices(CLASSES, k=random.randint(1, 9)))

    scene, text = deixis.load().look(Image.open(TWO_PEOPLE).resize((240, 120))), TextCodec.from_hub()
    yield (
        "phrases",
        lambda: (scene.find(words := phrase()), parse(words).parse, phrase_prompt(text, "rec", words)),
    )
    yield "sentences", lambda: (parse(words := sentence()).understood, parse(words).parse)
    yield "belongings", lambda: possessive_in(random.choice(("her ", f"{sentence()}'s ")) + sentence())
    yield "tracks", lambda: read_truth(stored("tracks.txt", damaged(b"1,2,3.5,4,5,6,1,-1\n2,2,3,4,5,6\n")))
    yield "sentences on a picture", lambda: (scene.find(words := sentence()), scene.point(words))
    yield (
        "exports",
        lambda: Export.parse(
            random.choice(("mask:", "mask:grow:", "plot:", "csv", "")) + phrase() + "=" + phrase()
        ),
    )

    request = {"id": 1, "task": "find", "image": "a.png", "text": "a", "box": [0, 0, 9, 9], "with": ["pose"]}
    yield "requests", lambda: read_requests(spoilt("requests.jsonl", request))
    answer = scene.find("the man", pose=True, parts=True, best=True).to_dict()
    yield "answers", lambda: read_predictions(spoilt("answers.jsonl", answer | {"id": 1}))
    scene.picture.save(folder / "a.png")
    asked, record = Request.from_dict(request, folder), AnswersFile(folder / "out.jsonl", "", "")
    signed = {"id": 1} | answer | record.signature(asked, answer)
    yield "batches", lambda: (spoilt("out.jsonl", signed), record.resume({1: asked}))
    example = answer["matches"][0] | {
        "image": "a.png",
        "text": "a",
        "captions": ["a"],
        "group": "a",
        "area": 9,
    }
    yield "examples", lambda: [each.statistics() for each in check(spoilt("set.jsonl", example), "")]
    picture = base64.b64encode((folder / "a.png").read_bytes())
    row = b"\t".join([b"1", b"2", b"a man", b"1,2,30,30", b",".join([b"5"] * 34), picture]) + b"\n"
    yield "table rows", lambda: list(check(stored("set.tsv", row + damaged(row)), ""))

    person = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 20], "area": 9, "keypoints": [5, 5, 2] * 17}
    outlines = ([[1, 2, 30, 2, 30, 20], [4, 4, 9, 9, 4, 9]], {"size": [32, 64], "counts": [48, 2000]})
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 32}],
        "categories": [{"id": 1, "name": "person"}],
        "annotations": [person | {"id": index, "segmentation": each} for index, each in enumerate(outlines)],
    }

    def read_outlines() -> None:
        for photo in read_coco(spoilt("coco.json", coco)):
            for each in filter(lambda each: each.outline, photo.people):
                assert each.mask(photo.width, photo.height).shape == (photo.height, photo.width)

    yield "COCO files", read_outlines
    clip = {"file": "a.mp4", "segment": [0, 9], "canonical": [[2, 5]], "boxes": {"2": [1, 2, 3, 4]}}
    clip |= {"text": "a", "parse": parse("the largest red cup on the table").parse.to_dict()}
    yield (
        "pointing manifests",
        lambda: [each.box_at(3) for each in read_pointing(spoilt("clips.jsonl", clip).parent, "").segments],
    )

    vqvae, tokens = VQVAE(SMALL_VQ), (VOCABULARY, BINS, CODES, range(4), sum(text.joint_names, ()))

    def read_tokens() -> None:
        said = tuple(random.choice(random.choice(tokens)) for _ in range(random.choice((0, 3, 52, 200))))
        places = coordinates.locate_keypoints(text, said)
        assert np.isfinite(coordinates.dispense_keypoints(said, places, (64, 32))).all()
        coordinates.dispense_box(coordinates.bins_at(said, places.box), (64, 32))
        text.decode(said)
        if len(said) == 52:
            parsing.dispense_parts(vqvae, said[:4], said[4:], (64, 32))

    yield "token sequences", read_tokens

    network = Network(SMALL)
    weights = {
        f"encoder.{key}" if key.startswith("embed") else key: value
        for key, value in network.state_dict().items()
    }
    torch.save({"model": weights, "cfg": {"common": Namespace()}}, checkpoint := io.BytesIO())
    read_network(stored("model.pt", checkpoint.getvalue()))
    yield "checkpoints", lambda: read_network(stored("model.pt", damaged(checkpoint.getvalue())))
    yield "pickles", lambda: read_plain_pickle(stored("refs.p", damaged(pickle.dumps([request], 2))))
    Bundle(network, vqvae, text).write(folder)
    manifest = json.loads((folder / "deixis.json").read_text())
    yield (
        "manifests",
        lambda: deixis.load(spoilt("deixis.json", manifest).parent).look(scene.picture).find("a"),
    )


def main(seconds: float = 20, seed: float = 0) -> int:
    random.seed(seed)
    crashes = set()
    with tempfile.TemporaryDirectory() as folder:
        for name, target in targets(Path(folder)):
            end, tries, refused = time.monotonic() + seconds, 0, 0
            while time.monotonic() < end:
                tries += 1
                try:
                    with redirect_stderr(io.StringIO()):  # progress bars
                        target()
                except deixis.DeixisError:
                    refused += 1
                except Exception as error:
                    ours = [
                        frame
                        for frame in traceback.extract_tb(error.__traceback__)
                        if "deixis" in frame.filename
                    ]
                    place = (
                        f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"
                        if ours
                        else repr(error)
                    )
                    if place not in crashes:
                        print(f"CRASH in {name}: {place}: {str(error)[:100]!r}", flush=True)
                    crashes.add(place)
            print(f"{name}: {tries} tries, {refused} refused", flush=True)
    return len(crashes)


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
