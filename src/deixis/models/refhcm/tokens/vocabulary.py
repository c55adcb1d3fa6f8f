"""The one vocabulary that all modalities share, and the text merger and dispenser (BART's BPE)."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from deixis.anatomy import JOINTS
from deixis.errors import ModelError
from deixis.io.files import replacing
from deixis.runtime.hub import Repository

Tokens = tuple[int, ...]

BOS, PAD, EOS, UNK = range(4)
PIECES = range(4, 50261)
"""Byte-level BPE pieces. Three fillers and `<mask>` follow them."""
CODES = range(50265, 58457)
"""`CODES[k]` stands for entry k of the parsing codebook."""
BINS = range(58457, 59457)
"""`BINS[b]` stands for b/999 of the picture's width or height."""
VOCABULARY = range(BINS.stop)

# RefHCM's checkpoints hold no tokenizer. This one has the same ids and merges.
_BART = Repository("facebook/bart-large-cnn", "37f520fa929c961707657b28798b30c003dd100b")


class TextCodec:
    """Text to tokens and back. No text maps to a special token: a typed `</s>` or `<bin_5>` stays text."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.joint_names = tuple(self.encode(f" {name}") for name in JOINTS)
        """How each joint's name is spelt in a keypoint sequence."""

    @classmethod
    def from_hub(cls) -> Self:
        files = (str(_BART.fetch(name)) for name in ("vocab.json", "merges.txt"))
        tokenizer = Tokenizer(models.BPE.from_file(*files))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        return cls(tokenizer)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(Tokenizer.from_file(str(path)))
        except Exception as error:  # the library raises nothing narrower
            raise ModelError(f"cannot read the tokenizer in {path}: {error}") from None

    def write(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_text(self._tokenizer.to_str(), encoding="utf-8")

    def encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text).ids)

    def decode(self, tokens: Iterable[int]) -> str:
        """BOS and EOS are dropped, and bins and codes appear by name, as in `<bin_5>`."""
        runs = groupby((token for token in tokens if token not in (BOS, EOS)), key=lambda t: t < CODES.start)
        return "".join(
            self._tokenizer.decode(list(run)) if is_text else "".join(map(_name, run))
            for is_text, run in runs
        )


def _name(token: int) -> str:
    return f"<bin_{token - BINS.start}>" if token in BINS else f"<code_{token - CODES.start}>"
