"""A clip's speech as timed words, by Whisper (Radford et al., 2022)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from deixis.cancellation import checkpoint
from deixis.io.files import StrPath
from deixis.language.transcript import Word
from deixis.media.sound import SAMPLE_RATE, Samples, read_sound
from deixis.runtime.hub import Repository
from deixis.runtime.loading import lazy
from deixis.runtime.pretrained import from_pretrained, quietly

WHISPER = Repository(
    "openai/whisper-base",
    "e37978b90ca9030d5170a5c07aadb050351a65bb",
    (
        "config.json",
        "generation_config.json",
        "preprocessor_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "model.safetensors",
    ),
)

# Whisper makes up words for silence and noise. As in its paper, a piece is dropped only past both limits.
_SILENCE, _NO_SPEECH, _LEAST_LOG_PROBABILITY = 1e-3, 0.6, -1.0
_TOKENS_A_SECOND = 7  # twice as fast as people speak; it stops a decoder that is stuck in a loop
_LONGEST_WORD = 0.5  # seconds


class Listener:
    """Fetches and loads Whisper only when a clip turns out to have sound. It runs on the CPU."""

    def transcribe(self, path: StrPath) -> Iterator[Word]:
        """The English words in a file's sound, in order."""
        for start, samples in read_sound(path):
            checkpoint()
            if len(samples) >= SAMPLE_RATE // 4 and np.abs(samples).max() > _SILENCE:
                yield from (Word(text, start + a, start + b) for text, a, b in self._words(samples))

    @lazy
    def _whisper(self) -> tuple[Any, Any, Any]:
        return (
            from_pretrained("WhisperForConditionalGeneration", WHISPER, attn_implementation="eager"),
            from_pretrained("WhisperFeatureExtractor", WHISPER),
            from_pretrained("AutoTokenizer", WHISPER),
        )

    @torch.no_grad()
    def _words(self, samples: Samples) -> list[Word]:
        network, extractor, tokenizer = self._whisper
        inputs = extractor(
            samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True
        )
        heard = network.get_encoder()(inputs.input_features)
        with quietly():
            output = network.generate(
                encoder_outputs=heard,
                attention_mask=inputs.attention_mask,
                language="en",
                task="transcribe",
                return_token_timestamps=True,
                return_dict_in_generate=True,
                max_new_tokens=8 + _TOKENS_A_SECOND * len(samples) // SAMPLE_RATE,
            )
        tokens, times = output["sequences"][0], output["token_timestamps"][0].tolist()
        is_text = tokens < tokenizer.eos_token_id
        chances = network(encoder_outputs=heard, decoder_input_ids=tokens[None]).logits[0].log_softmax(1)
        no_speech = chances[0, network.generation_config.no_timestamps_token_id - 1].exp()
        confidence = chances[:-1].gather(1, tokens[1:, None])[is_text[1:]].mean()
        if not is_text.any() or (no_speech > _NO_SPEECH and confidence < _LEAST_LOG_PROBABILITY):
            return []

        groups: list[list[int]] = []  # each word's places among the tokens
        for place in is_text.nonzero()[:, 0].tolist():
            if not groups or tokenizer.decode(tokens[place]).startswith(" "):
                groups.append([])
            groups[-1].append(place)
        words: list[Word] = []
        for places in reversed(groups):
            # A token's time is its end. Pauses go to punctuation or to the next word, and an opening
            # word may be left with no length at the start of the sound.
            spoken = [place for place in places if any(map(str.isalnum, tokenizer.decode(tokens[place])))]
            start, end = times[places[0] - 1], times[(spoken or places)[-1]]
            if start == end and words:
                start = end = words[-1].start
            words.append(Word(tokenizer.decode(tokens[places]).strip(), max(start, end - _LONGEST_WORD), end))
        return words[::-1]
