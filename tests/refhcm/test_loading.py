import argparse
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import deixis
from deixis.errors import ModelError
from deixis.models.refhcm.storage import checkpoint, sources
from deixis.models.refhcm.storage.folder import Bundle
from deixis.models.refhcm.storage.sources import read_bundle
from deixis.models.refhcm.storage.torch_files import StandIn, read_checkpoint
from deixis.runtime.hub import Repository

pytestmark = pytest.mark.slow


@pytest.fixture
def save(new_bundle, tmp_path):
    """Writes the tiny model as the authors lay theirs out, after `change` has had its way with it."""

    def write(change=lambda contents: None, name="refhcm.pt"):
        bundle, folder = new_bundle(), tmp_path / "authors"
        weights = dict(bundle.network.half().float().state_dict())
        embedding = weights.pop("embed_tokens.weight")
        for key in ("encoder.embed_tokens", "decoder.embed_tokens", "decoder.output_projection"):
            weights[f"{key}.weight"] = embedding.clone()
        weights |= {"decoder.version": torch.ones(1), "decoder.image_pos_ln.bias": torch.ones(32)}
        settings = argparse.Namespace(**dict.fromkeys(checkpoint._ON, True), attn_scale_factor=2.0)
        contents = {"model": weights, "cfg": {"model": settings}, "extra_state": {"best": np.float64(0.5)}}
        change(contents)
        (folder / "vqgan").mkdir(parents=True, exist_ok=True)
        torch.save(contents, folder / name)
        extras = {"colorize": torch.ones(3), "loss.weight": torch.ones(3)}
        lightning = {"state_dict": bundle.vqvae.state_dict() | extras, "callbacks": {ThreadPoolExecutor: {}}}
        torch.save(lightning, folder / "vqgan/model.ckpt")
        return folder / name

    return write


def same_weights(ours, theirs):
    torch.testing.assert_close(ours.float().state_dict(), theirs.float().state_dict(), atol=0, rtol=0)


def test_sizes_and_weights_come_from_the_keys_and_lose_nothing(save, new_bundle):
    bundle, original = read_bundle(save()), new_bundle(image_size=512)
    assert (bundle.network.config, bundle.vqvae.config) == (original.network.config, original.vqvae.config)
    assert bundle.network.embed_tokens.weight.dtype == torch.float16
    same_weights(bundle.network, original.network.half())
    same_weights(bundle.vqvae, original.vqvae)


def test_a_file_is_converted_once_and_again_when_it_changes(save, conversions, monkeypatch):
    path, reads = save(), []
    monkeypatch.setattr(
        sources, "read_network", lambda file: reads.append(file) or checkpoint.read_network(file)
    )
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read_bundle, [path, path.parent, path]))
    assert len(reads) == 1
    save(lambda contents: contents["model"]["decoder.layer_norm.bias"].fill_(7))
    assert read_bundle(path).network.decoder.layer_norm.bias[0] == 7
    assert len(list(conversions.glob("**/deixis.json"))) == 1


def test_a_conversion_that_was_cut_short_is_done_again(save, conversions):
    path = save()
    read_bundle(path)
    (weights,) = conversions.glob("**/network.safetensors")
    weights.write_bytes(b"cut")
    with pytest.raises(ModelError, match=r"delete .* converted again"):
        read_bundle(path)
    weights.with_name("deixis.json").unlink()
    assert read_bundle(path).network.config.width == 32


def test_it_answers_when_the_cache_cannot_be_written(save, conversions, pictures):
    conversions.write_text("a file, where a folder should be")
    with pytest.warns(UserWarning, match="cannot keep a converted copy"):
        model = deixis.load(save(), device="cpu")
    assert model.look(pictures[0]).find("the man").model.endswith("refhcm.pt")


def without(key):
    return lambda contents: contents["model"].pop(key)


def with_key(key, tensor):
    return lambda contents: contents["model"].update({key: tensor})


def with_setting(name, value):
    return lambda contents: setattr(contents["cfg"]["model"], name, value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (without("decoder.layers.1.fc2.bias"), "missing: decoder.layers.1.fc2.bias"),
        (without("encoder.embed_tokens.weight"), "missing: encoder.embed_tokens.weight"),
        (with_key("encoder.layers.0.w_resid", torch.ones(32)), "unexpected: encoder.layers.0.w_resid"),
        (with_key("decoder.pos_ln.bias", torch.ones(5)), r"decoder.pos_ln.bias is \[5\], not \[32\]"),
        (with_key("decoder.pos_ln.bias", torch.ones(32).long()), "not floating-point: decoder.pos_ln.bias"),
        (with_key("decoder.pos_ln.bias", torch.ones(32) / 0), "not finite numbers: decoder.pos_ln.bias"),
        (with_key("decoder.output_projection.weight", torch.ones(3)), "ties them"),
        (with_key("encoder.embed_tokens.weight", torch.ones(3)), "shapes that do not fit"),
        (with_setting("scale_heads", False), "scale_heads is off"),
        (with_setting("imagenet_default_mean_and_std", True), "imagenet_default_mean_and_std is on"),
        (with_setting("patch_image_size", 384), "patch_image_size is 384, not 512"),
        (lambda contents: contents.pop("model"), "not a RefHCM checkpoint"),
    ],
)
def test_what_does_not_fit_is_named(save, conversions, change, message):
    with pytest.raises(ModelError, match=message):
        deixis.load(save(change))
    assert not list(conversions.glob("**/deixis.json"))


def test_settings_may_be_absent_or_stand_under_args(save):
    assert checkpoint.read_network(save(lambda contents: contents.pop("cfg"))).config.heads == 2
    with pytest.raises(ModelError, match="add_type_embedding is off"):
        checkpoint.read_network(save(lambda c: c.update(cfg=None, args=argparse.Namespace(seed=1))))


@pytest.mark.parametrize("keep", [0, 10, 100_000])
def test_a_file_that_was_cut_off_is_refused(save, keep):
    path = save()
    os.truncate(path, keep)
    with pytest.raises(ModelError, match="cut off"):
        deixis.load(path)


class Call:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_no_pickled_code_runs(tmp_path):
    path, source, copy = tmp_path / "file.pt", tmp_path / "source", tmp_path / "copy"
    source.touch()
    torch.save({"job": Call(shutil.copyfile, (str(source), str(copy))), "weight": torch.ones(1)}, path)
    contents = read_checkpoint(path)
    assert isinstance(contents["job"], StandIn)
    assert contents["weight"] == 1
    torch.save(Call(os.mkdir, (str(copy),)), path)
    with pytest.raises(ModelError, match="without running code"):
        read_checkpoint(path)
    assert not copy.exists()


def test_a_folder_must_hold_one_obvious_checkpoint(save, tmp_path):
    with pytest.raises(ModelError, match="holds no model"):
        deixis.load(tmp_path)
    folder = save(name="best.pt").parent
    assert read_bundle(folder).vqvae is not None
    save(name="last.pt")
    with pytest.raises(ModelError, match=r"several checkpoints.*best\.pt.*last\.pt"):
        deixis.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(version=2), "format version 2"),
        (lambda manifest: manifest["settings"]["network"].update(colour="red"), "colour"),
        (lambda manifest: manifest["settings"]["network"].update(decoder_layers=3), "missing: decoder"),
    ],
)
def test_our_own_folder_is_checked(new_bundle, tmp_path, change, message):
    new_bundle(qpg=True).write(tmp_path)
    assert Bundle.read(tmp_path).network.config == new_bundle(qpg=True).network.config
    manifest = json.loads((tmp_path / "deixis.json").read_text())
    change(manifest)
    (tmp_path / "deixis.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match=message):
        deixis.load(tmp_path)


def test_a_folder_from_before_models_recorded_their_tasks_opens_whole(new_bundle, tmp_path):
    new_bundle().write(tmp_path)
    manifest = json.loads((tmp_path / "deixis.json").read_text())
    for part, names in (
        ("network", ("qpg_too", "tasks", "keypoints", "positions_in_content")),
        ("vqvae", ("framing", "fold")),
    ):
        for name in names:
            del manifest["settings"][part][name]
    (tmp_path / "deixis.json").write_text(json.dumps(manifest))
    stored = Bundle.read(tmp_path)
    assert (stored.network.config, stored.vqvae.config) == (
        new_bundle().network.config,
        new_bundle().vqvae.config,
    )


@pytest.fixture
def hub(monkeypatch):
    """Serves folders as repositories, and records what was fetched from them."""
    folders, fetched, real = {}, [], Repository.fetch

    def fetch(repository, file):
        if repository.name not in folders:
            return real(repository, file)  # the tokenizer
        if not (folders[repository.name] / file).exists():
            raise ModelError(f"cannot download {file} of {repository.name}")
        fetched.append(file)
        return Path(folders[repository.name] / file)

    monkeypatch.setattr(Repository, "fetch", fetch)
    return folders, fetched


@pytest.mark.parametrize(
    ("source", "repository", "file", "name"),
    [
        ("refhcm", "JJJYmmm/RefHCM", "refhcm.pt", "refhcm"),
        ("refhcm-tuned", "JJJYmmm/RefHCM", "refhcm-tuned.pt", "refhcm-tuned"),
        ("someone/copy", "someone/copy", "refhcm.pt", "refhcm:someone/copy"),
    ],
)
def test_the_authors_layout_from_the_hub(hub, save, source, repository, file, name):
    folders, fetched = hub
    folders[repository] = save(name=file).parent
    assert deixis.load(source, device="cpu").name == name
    assert fetched == [file, "vqgan/model.ckpt"]


def test_our_own_layout_from_the_hub(hub, new_bundle, tmp_path):
    folders, fetched = hub
    folders["someone/run"] = tmp_path / "run"
    new_bundle().write(tmp_path / "run")
    assert deixis.load("someone/run", device="cpu").vqvae is not None
    assert sorted(fetched) == sorted(file.name for file in (tmp_path / "run").iterdir())
