"""Prove the loader on full-size random files in the authors' format, optimiser state and all.

    python benchmarks/refhcm_loader.py DATA/full_size_keys.json

The JSON file lists each key's shape and type as the authors' classes have them. This needs 8 GB of disk.
"""

import argparse
import json
import math
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import torch
from PIL import Image
from unit import cpu_name, peak_memory

import deixis


def random_weights(layout):
    weights = {}
    for key, entry in layout.items():
        shape = entry["shape"]
        if entry["dtype"] != "float32":
            weights[key] = torch.zeros(shape, dtype=getattr(torch, entry["dtype"]))
        elif len(shape) == 1 and key.endswith(("weight", "running_var", "c_attn")):
            # Small gains on the ResNet's branches keep 47 blocks from blowing up.
            weights[key] = torch.full(shape, 0.125 if ".bn3." in key else 1.0)
        else:
            spread = math.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.02
            weights[key] = (torch.randn(shape) * spread).half().float()  # as after training in float16
    return weights


def write(keys, folder):
    layout = json.loads(keys.read_text())
    weights = random_weights(layout["refhcm"]["keys"])
    first, *copies = layout["refhcm"]["tied"]
    weights |= {key: weights[first].clone() for key in copies}
    moments = {name: torch.zeros(layout["refhcm"]["unique_parameters"]) for name in ("exp_avg", "exp_avg_sq")}
    contents = {
        "model": weights,
        "last_optimizer_state": {"state": {0: moments}},
        "args": argparse.Namespace(),
    }
    torch.save(contents, folder / "refhcm.pt")
    (folder / "vqgan").mkdir()
    torch.save(
        {"state_dict": random_weights(layout["parsing_vqvae"]["guessed_keys"])}, folder / "vqgan/model.ckpt"
    )
    print(f"{len(weights)} keys, {(folder / 'refhcm.pt').stat().st_size / 1e9:.1f} GB, on {cpu_name()}")


def load_and_answer(label, folder):
    from deixis.models.refhcm import model as _  # noqa: F401  (so that importing is not timed)

    start = time.perf_counter()
    model = deixis.load(folder / "refhcm.pt", device="cpu")
    loaded = time.perf_counter() - start
    answer = model.look(Image.new("RGB", (640, 480), "teal")).find(
        "someone", pose=True, parts=True, caption=True
    )
    (match,) = answer.matches
    assert match.box.area > 0
    assert None not in (match.pose, match.parts, match.caption)
    print(f"{label}: {loaded:.1f} s to load; peak memory {peak_memory():.2f} GB, after a whole answer")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("keys", type=Path)
    keys = parser.parse_args().keys
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["HF_ASSETS_CACHE"] = str(folder / "converted")
        for job, first in ((write, keys), (load_and_answer, "first load"), (load_and_answer, "later load")):
            process = multiprocessing.get_context("spawn").Process(target=job, args=(first, folder))
            process.start()  # a process each, so that each has its own peak
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)
        size = sum(file.stat().st_size for file in folder.glob("converted/**/*.safetensors"))
        print(f"the converted folder takes {size / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
