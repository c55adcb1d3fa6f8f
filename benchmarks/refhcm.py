"""RefHCM's speed, memory and precision at full size, against the authors' code.

    python benchmarks/refhcm.py speed [--precision float32] [--device cuda] [--batch 4] [--only RKpt RPar]
    python benchmarks/refhcm.py precision

The weights are random, so the lengths of the outputs are forced to those at which the authors' code was
timed. Every choice that a real model would make still costs its decoder step.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from rates import product_rate, read_rate
from torch.utils.flop_counter import FlopCounterMode
from unit import cpu_name, peak_memory, seconds, unit

from deixis.geometry import Box
from deixis.models.refhcm.generation.decoding import DecodedPerson
from deixis.models.refhcm.generation.rules import BoxGrammar, CaptionRules, KeypointGrammar
from deixis.models.refhcm.generation.search import beam_search, output_rows
from deixis.models.refhcm.model import RefHCM
from deixis.models.refhcm.modeling.network import Config, Network
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.storage.sources import read_bundle
from deixis.models.refhcm.tokens.coordinates import merge_box, merge_keypoints
from deixis.models.refhcm.tokens.prompts import phrase_prompt
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, EOS, TextCodec
from deixis.models.refhcm.tokens.vqvae import VQVAE, VQConfig
from deixis.results.requests import Details
from deixis.runtime.hardware import choose_device, fastest_dtype

AUTHORS = {"REC": 75, "RKpt": 247, "RPar": 228, "RHrc": 196, "QPG": 376}
"""In M: their code at full size with random weights, float32, beam 5, 2 threads."""

PHRASE = "the woman in red on the left"
BOX = Box(120, 40, 380, 470)
JOINTS_IN_70_TOKENS = (0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 13, 14)
CAPTION_TOKENS = 50


class ScriptedJoints(KeypointGrammar):
    """Scores names as usual, then bars all but those of the script."""

    def __init__(self, text, script):
        super().__init__(text.joint_names)
        self.script = (*script, EOS)

    def log_probabilities(self, logits, tokens):
        scores, wanted = super().log_probabilities(logits, tokens), self.script[len(tokens)]
        if wanted not in BINS:
            scores[torch.arange(len(scores)) != self.rows.index(wanted)] = -torch.inf
        return scores


def picture():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)).resize(
        (640, 480)
    )


def keypoint_script(text):
    points = np.zeros((17, 2))
    points[list(JOINTS_IN_70_TOKENS)] = np.random.default_rng(0).uniform(BOX[:2], BOX[2:], (12, 2))
    script = merge_keypoints(text, merge_box(BOX, (640, 480)), points, (640, 480))
    assert len(script) == 70
    return script


def write_random_model(folder):
    torch.manual_seed(0)
    network = Network(Config())
    with torch.no_grad():
        network.encoder.embed_images(torch.randn(2, 3, 128, 128))  # gives the batch norms something to fold
    Bundle(network.half(), VQVAE(VQConfig()).half(), TextCodec.from_hub()).write(folder)


def load(folder, device, precision):
    model = RefHCM(read_bundle(folder), "random", device, precision)
    model.decoding.keypoint_rules = ScriptedJoints(model.text, keypoint_script(model.text))
    model.decoding.caption_rules = CaptionRules(CAPTION_TOKENS, CAPTION_TOKENS)
    return model


def jobs(model, batch):
    """Each starts from the picture and ends with pixels or words."""
    image, network = picture(), model.network

    def find(**details):
        return list(model.find_many([(image, PHRASE)] * batch, batch_size=batch, **details))

    @torch.inference_mode()
    def parse_alone(parallel):
        """The authors' job: box and codes from the parsing prompt, with one encoder pass."""
        people = [DecodedPerson(model.look(image).patches, PHRASE) for _ in range(batch)]
        prompts = network.batch([phrase_prompt(model.text, "rpar", PHRASE)] * batch)
        memory = network.remember(network.encode(torch.stack([each.patches for each in people]), prompts))
        for person, found in zip(people, beam_search(network, memory, BoxGrammar()), strict=True):
            person.box = found[0].tokens
        model.decoding.parse(people, memory, model.vqvae.config, parallel)
        return [model.dispense(person, image.size) for person in people]

    def caption():
        box = merge_box(BOX, image.size)
        people = [DecodedPerson(model.look(image).patches, PHRASE, box) for _ in range(batch)]
        model.generate(people, Details(caption=True))
        return [model.dispense(person, image.size) for person in people]

    def find_with_queries():
        usual, network.config = network.config, replace(network.config, qpg=True)
        find(parts=True)
        network.config = usual

    return {
        "REC": find,
        "RKpt": lambda: find(pose=True),
        "RPar": lambda: find(parts=True),
        "RPar-alone": lambda: parse_alone(parallel=False),
        "RHrc": caption,
        "QPG": find_with_queries,
        "QPG-alone": lambda: parse_alone(parallel=True),
    }


class Floor:
    """The least time on a CPU: the encoder at the best rate of products, the decoder at that of reading."""

    def __init__(self, model, dtype, weight_bytes):
        self.passes = Counter()
        for name in ("encoder.embed_images", "encoder", "decoder"):
            model.network.get_submodule(name).register_forward_hook(partial(self._count, name))
        with torch.device("meta"), torch.no_grad():
            network = Network(model.network.config).eval().requires_grad_(False)
            side = network.config.image_size
            prompt = network.batch([phrase_prompt(model.text, "rkpt", PHRASE)])
            with FlopCounterMode(display=False) as seeing:
                patches = network.see(torch.empty(1, 3, side, side))
            with FlopCounterMode(display=False) as encoding:
                memory = network.remember(network.encode(patches, prompt))
        # A step reads its layers' weights, but for the two whose products the memory already holds.
        layers = dict(network.decoder.layers.named_parameters())
        read = [layers[name] for name in layers if not re.search(r"encoder_attn\.[kv]_proj", name)]
        weights, cached = (sum(each.numel() for each in some) for some in (read, chain(*memory.layers)))
        products, reading = product_rate(dtype), read_rate()
        print(f"{products / 1e9:.0f} GFLOP and {reading / 1e9:.0f} GB a second")
        work = (counter.get_total_flops() / 1e9 for counter in (seeing, encoding))
        print(
            "{:.0f} GFLOP a picture, {:.0f} a prompt; {:.0f} million values a step".format(
                *work, (weights + cached) / 1e6
            )
        )
        self._seconds = {
            "encoder.embed_images": seeing.get_total_flops() / products,
            "encoder": encoding.get_total_flops() / products,
            "decoder": (weights * weight_bytes + cached * dtype.itemsize) / reading,
        }

    def seconds(self):
        """For the passes that have run since the last call."""
        passes, self.passes = self.passes, Counter()
        return sum(count * self._seconds[name] for name, count in passes.items())

    def _count(self, name, _module, _inputs, output):
        # A batch shares each decoder step, and nothing else.
        self.passes[name] += 1 if name == "decoder" else len(getattr(output, "states", output))


def speed(options):
    device = choose_device(options.device)
    start = time.perf_counter()
    model, dtype = load(options.folder, device, options.precision), fastest_dtype(device, options.precision)
    print(f"{cpu_name()}, {torch.get_num_threads()} threads, {device}, {dtype}, batch {options.batch}")
    print(f"loaded in {time.perf_counter() - start:.1f} s")
    m, floor = unit(), Floor(model, dtype, 2 if options.precision == "auto" else 4)
    print("| Task | ms | A CPU's floor, ms | The authors' M, in ms | Times faster |\n" + "|---" * 5 + "|")
    for name, job in jobs(model, options.batch).items():
        if not options.only or name in options.only:
            each = seconds(job, options.repeats) / options.batch
            least = floor.seconds() / options.repeats / options.batch
            m = min(m, unit())  # a slow moment would flatter the figure
            theirs = AUTHORS[name.partition("-")[0]] * m
            row = f"{1000 * each:.0f} | {1000 * least:.0f} | {1000 * theirs:.0f} | {theirs / each:.1f}"
            print(f"| {name} | {row} |", flush=True)
    print(f"M is {1000 * m:.0f} ms; peak memory {peak_memory():.2f} GB")


@torch.inference_mode()
def precision(options):
    """How far the default precision moves the logits of one teacher-forced keypoint sequence."""
    logits = {}
    for name in ("float32", "auto"):
        model = load(options.folder, choose_device(options.device), name)
        network, prompt = model.network, phrase_prompt(model.text, "rkpt", PHRASE)
        memory = network.remember(
            network.encode(model.look(picture()).patches[None], network.batch([prompt]))
        )
        states = network.decode(network.batch([(BOS, *keypoint_script(model.text))]), memory)
        logits[name] = output_rows(network, BINS)(states[0])
    exact, reduced = logits.values()
    error = (reduced - exact).abs()
    print(f"logits of the bins have a standard deviation of {exact.std():.3f}")
    print(f"the default moves them by {error.mean():.5f} on average and {error.max():.5f} at most")
    same = exact.argmax(1) == reduced.argmax(1)
    print(f"the best bin is the same at {same.sum()} of {len(same)} positions")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["speed", "precision"])
    parser.add_argument("--device")
    parser.add_argument("--precision", choices=["auto", "float32"], default="auto")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="TASK")
    parser.add_argument("--folder", type=Path, help="a model to time; if empty, a random one is kept there")
    options = parser.parse_args()
    if options.folder and not options.folder.is_dir():
        parser.error(f"there is no folder {options.folder}")
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = options.folder or Path(scratch)
        if not any(options.folder.glob("*")):  # in a process of its own, to keep it out of our peak
            writer = multiprocessing.get_context("spawn").Process(
                target=write_random_model, args=[options.folder]
            )
            writer.start()
            writer.join()
        {"speed": speed, "precision": precision}[options.measure](options)


if __name__ == "__main__":
    main()
