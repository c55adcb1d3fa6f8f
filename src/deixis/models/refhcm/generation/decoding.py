"""Which sequences are generated for a question, in what order and under what rules."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from deixis.errors import InputError, ModelError
from deixis.models.refhcm.generation.confidence import box_score
from deixis.models.refhcm.generation.keypoint_formats import KeypointCodec
from deixis.models.refhcm.generation.rules import (
    BoxGrammar,
    CaptionRules,
    CodeGrammar,
    FourBins,
    ReferenceRules,
    Rules,
)
from deixis.models.refhcm.generation.search import BEAMS, Hypothesis, beam_search, output_rows
from deixis.models.refhcm.modeling.network import Memory, Network
from deixis.models.refhcm.modeling.positions import MAX_POSITIONS
from deixis.models.refhcm.tokens.coordinates import BOX_LENGTH, bins_at, locate_keypoints
from deixis.models.refhcm.tokens.parsing import ParsingTokens
from deixis.models.refhcm.tokens.prompts import phrase_prompt, region_prompt
from deixis.models.refhcm.tokens.vocabulary import BINS, BOS, CODES, TextCodec, Tokens
from deixis.models.refhcm.tokens.vqvae import VQConfig
from deixis.results.requests import Details
from deixis.tasks import Task

REFERENCE_RULES = {
    "rec": ReferenceRules(4, 4, blocked_ngram=3, only=BINS),
    "rkpt": ReferenceRules(50, 200),
    "rhrc": ReferenceRules(1, 200),
}
"""The settings in effect in the authors' evaluation. RPar's depend on the VQ-VAE."""

_ANY_BOX = (BINS[250], BINS[100], BINS[750], BINS[900])


def reference_parsing_rules(length: int) -> ReferenceRules:
    """For a box and its codes, which together are exactly `length` tokens."""
    return ReferenceRules(length, length)


@dataclass
class DecodedPerson:
    """The sequences about one person, filled in as they are generated."""

    patches: Tensor
    """(grid, grid, width), from `Network.see`."""
    phrase: str
    box: Tokens = ()
    """Given, or else taken from the first sequence. Every later sequence is forced to start with it."""
    score: float = 1.0
    keypoints: Hypothesis | None = None
    codes: Tokens | None = None
    caption: Tokens | None = None


class Decoding(ABC):
    """Holds nothing between calls, so threads may share one."""

    keypoint_rules: Rules
    caption_rules: Rules

    def __init__(self, network: Network, text: TextCodec) -> None:
        self.network, self.text = network, text

    @torch.inference_mode()
    def complete(self, people: Sequence[DecodedPerson], details: Details, parsing: VQConfig | None) -> None:
        """Generate what is asked for, as one batch. Either all the people have a box, or none has."""
        self.locate(people, details)
        if details.parts and parsing is not None:
            memory = self._read_phrases("rpar", people)
            self.parse(people, memory, parsing, self._is_parallel(people, memory, ParsingTokens.of(parsing)))
        if details.caption:
            memory = self._read(people, [region_prompt(self.text, person.box) for person in people])
            for person, (best, *_) in zip(
                people, beam_search(self.network, memory, self.caption_rules), strict=True
            ):
                person.caption = best.tokens

    @abstractmethod
    def locate(self, people: Sequence[DecodedPerson], details: Details) -> None:
        """Generate the keypoints if they are asked for, and the box unless `parse` will."""

    @abstractmethod
    def parse(
        self, people: Sequence[DecodedPerson], memory: Memory, parsing: VQConfig, parallel: bool
    ) -> None:
        """Generate the codes, given what the encoder made of the parsing prompt."""

    def _read_phrases(self, task: Task, people: Sequence[DecodedPerson]) -> Memory:
        return self._read(people, [phrase_prompt(self.text, task, person.phrase) for person in people])

    def _read(self, people: Sequence[DecodedPerson], prompts: Sequence[Tokens]) -> Memory:
        if (length := max(map(len, prompts))) > MAX_POSITIONS:
            raise InputError(
                f"the phrase makes {length} tokens, over the limit of {MAX_POSITIONS}; shorten it"
            )
        patches = torch.stack([person.patches for person in people])
        return self.network.remember(self.network.encode(patches, self.network.batch(prompts)))

    def _search(
        self, people: Sequence[DecodedPerson], memory: Memory, rules: Rules, beams: int = BEAMS
    ) -> list[tuple[DecodedPerson, Hypothesis]]:
        """Each person's best sequence that starts with their box, if they have one."""
        results = beam_search(self.network, memory, rules, [person.box for person in people], beams)
        return [(person, found[0]) for person, found in zip(people, results, strict=True)]

    def _search_box(
        self, people: Sequence[DecodedPerson], memory: Memory, rules: Rules, beams: int = BEAMS
    ) -> None:
        if not people[0].box:
            for person, found in self._search(people, memory, rules, beams):
                _take_box(person, found, range(BOX_LENGTH))

    def _take_keypoints(self, person: DecodedPerson, found: Hypothesis) -> None:
        person.keypoints = found
        _take_box(person, found, locate_keypoints(self.text, found.tokens).box)

    def _search_codes(
        self, people: Sequence[DecodedPerson], memory: Memory, rules: Rules, count: int
    ) -> None:
        for person, found in self._search(people, memory, rules):
            person.codes = found.tokens[BOX_LENGTH : BOX_LENGTH + count]
            _take_box(person, found, range(BOX_LENGTH))

    def _query_codes(
        self,
        people: Sequence[DecodedPerson],
        memory: Memory,
        queries: ParsingTokens,
        rows: range,
        *,
        with_end: bool,
    ) -> None:
        """Query Parallel Generation: all the codes from one decoder pass."""
        inputs = self.network.batch([queries.inputs(person.box) for person in people])
        states = self.network.decode(
            inputs, memory, queries.visible(with_end=with_end)[None].to(inputs.device)
        )
        columns = output_rows(self.network, rows)(states[:, queries.places]).argmax(-1)
        for person, own in zip(people, columns.tolist(), strict=True):
            person.codes = tuple(rows[column] for column in own)

    def _is_parallel(self, people: Sequence[DecodedPerson], memory: Memory, queries: ParsingTokens) -> bool:
        """Whether the model was trained for QPG.

        The authors' files are not known to record that. But such a model follows any box with `begin`,
        a token that no other model has ever had as a target.
        """
        if self.network.config.qpg is not None:
            return self.network.config.qpg
        inputs = self.network.batch([(BOS, *(person.box or _ANY_BOX)) for person in people])
        logits = output_rows(self.network, CODES)(self.network.decode(inputs, memory)[:, -1])
        return bool(logits.softmax(-1)[:, CODES.index(queries.begin)].mean() > 0.5)


class GrammarDecoding(Decoding):
    """Every answer is well-formed, and the box is the same whatever else is asked for."""

    def __init__(self, network: Network, text: TextCodec) -> None:
        super().__init__(network, text)
        self._codec = KeypointCodec(network.config.keypoints, text)
        self.keypoint_rules = self._codec.rules
        self.caption_rules = CaptionRules()

    def locate(self, people: Sequence[DecodedPerson], details: Details) -> None:
        tasks, codec = self.network.config.tasks, self._codec
        # The paper's best boxes come from the keypoint prompt; the plain one is not in its multitask data.
        if not people[0].box and not ("rkpt" in tasks and codec.format.boxed):
            for task in (task for task in tasks if task in ("rec", "rpar") and not people[0].box):
                self._search_box(people, self._read_phrases(task, people), BoxGrammar())
        if people[0].box and not details.pose:
            return
        memory = self._read_phrases("rkpt", people)
        if not people[0].box and codec.format.boxed:
            for person, found in self._search(people, memory, codec.box_rules):
                _take_box(person, codec.in_bins(found), range(BOX_LENGTH))
        if details.pose or not people[0].box:
            starts = [codec.start(person.box) for person in people]
            results = beam_search(self.network, memory, self.keypoint_rules, starts)
            for person, (best, *_) in zip(people, results, strict=True):
                self._take_keypoints(person, codec.as_published(best))
                person.keypoints = person.keypoints if details.pose else None

    def parse(
        self, people: Sequence[DecodedPerson], memory: Memory, parsing: VQConfig, parallel: bool
    ) -> None:
        if parallel:
            self._query_codes(
                people, memory, ParsingTokens.of(parsing), CODES[: parsing.codebook_size], with_end=False
            )
        else:
            self._search_codes(people, memory, CodeGrammar(parsing), parsing.code_count)


class ParallelDecoding(GrammarDecoding):
    """With QPG, for a model that was trained both ways."""

    def __init__(self, network: Network, text: TextCodec) -> None:
        if not (network.config.qpg or network.config.qpg_too):
            raise ModelError("the model is not recorded as trained for QPG; leave out the decoding qpg")
        super().__init__(network, text)

    def _is_parallel(self, people: Sequence[DecodedPerson], memory: Memory, queries: ParsingTokens) -> bool:
        return True


class ReferenceDecoding(Decoding):
    """The authors' evaluation, token for token, when one thing is asked for: box, pose, parts or caption."""

    keypoint_rules = REFERENCE_RULES["rkpt"]
    caption_rules = REFERENCE_RULES["rhrc"]

    def __init__(self, network: Network, text: TextCodec) -> None:
        if network.config.keypoints != "lcr" or network.config.qpg_too:
            raise ModelError(
                "the reference decoding is for models trained as the authors' are, with lcr keypoints and "
                "one way of parsing; use grammar"
            )
        super().__init__(network, text)

    def locate(self, people: Sequence[DecodedPerson], details: Details) -> None:
        if details.pose:
            for person, found in self._search(
                people, self._read_phrases("rkpt", people), self.keypoint_rules
            ):
                self._take_keypoints(person, found)
        elif not details.parts and not people[0].box:
            task = next(task for task in self.network.config.tasks if task != "rhrc")
            self._search_box(people, self._read_phrases(task, people), REFERENCE_RULES["rec"])

    def parse(
        self, people: Sequence[DecodedPerson], memory: Memory, parsing: VQConfig, parallel: bool
    ) -> None:
        if parallel:
            self._search_box(people, memory, FourBins(), beams=1)
            self._query_codes(people, memory, ParsingTokens.of(parsing), CODES, with_end=True)
        else:
            length = BOX_LENGTH + parsing.code_count
            self._search_codes(people, memory, reference_parsing_rules(length), parsing.code_count)


DECODINGS: dict[str, type[Decoding]] = {
    "grammar": GrammarDecoding,
    "qpg": ParallelDecoding,
    "reference": ReferenceDecoding,
}


def _take_box(person: DecodedPerson, found: Hypothesis, places: Sequence[int | None]) -> None:
    if not person.box:
        person.box, person.score = bins_at(found.tokens, places), box_score(found, places)
