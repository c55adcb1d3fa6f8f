"""The ways of writing a pose that the paper compares (tables III and X).

Each is a rewriting of the published one, the Location-Context Restriction: a box, then each joint's name
and bins. What a model generates is turned back into that, so nothing else needs to know the format.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from deixis.anatomy import JOINTS
from deixis.geometry import Floats
from deixis.models.refhcm.generation.rules import BoxGrammar, Grammar, KeypointGrammar
from deixis.models.refhcm.generation.search import Hypothesis, TokenChoice
from deixis.models.refhcm.tokens.coordinates import BOX_LENGTH, Size, merge_keypoints, merge_points
from deixis.models.refhcm.tokens.vocabulary import BINS, TextCodec, Tokens


@dataclass(frozen=True)
class KeypointFormat:
    boxed: bool
    """The person's box comes first."""
    named: bool
    """Each joint is named. Otherwise all 17 stand in order, with 0, 0 for one that has no label."""
    as_text: bool = False
    """A coordinate is three digits of text, as in PoseGPT, and not one bin."""


FORMATS = {
    "lcr": KeypointFormat(boxed=True, named=True),
    "named": KeypointFormat(boxed=False, named=True),
    "box-fixed": KeypointFormat(boxed=True, named=False),
    "fixed": KeypointFormat(boxed=False, named=False),
    "text": KeypointFormat(boxed=True, named=True, as_text=True),
}

_NO_BOX = (BINS[0],) * BOX_LENGTH
_DIGITS = 3


class KeypointCodec:
    def __init__(self, name: str, text: TextCodec) -> None:
        self.format, self._text = FORMATS[name], text
        self._numerals = _Numerals(text) if self.format.as_text else None
        joints = KeypointGrammar(text.joint_names) if self.format.named else _FixedGrammar()
        self.box_rules: Grammar = BoxGrammar()
        self.rules: Grammar = joints if self.format.boxed else _Unboxed(joints)
        if self._numerals:
            self.box_rules, self.rules = (
                _Spelt(self.box_rules, self._numerals),
                _Spelt(joints, self._numerals),
            )

    def start(self, box: Tokens) -> Tokens:
        """What a sequence about the person in this box begins with."""
        return self._spelt(box) if self.format.boxed else ()

    def merge(self, box: Tokens, points: Floats, size: Size) -> Tokens:
        """The target for (17, 2) pixels, where (0, 0) marks a joint with no label."""
        if self.format.named:
            return self.start(box) + self._spelt(merge_keypoints(self._text, (), points, size))
        return self.start(box) + merge_points(points, size)

    def in_bins(self, found: Hypothesis) -> Hypothesis:
        if self._numerals is None:
            return found
        # A number is as sure as its first digit; the later ones are finer than any score needs.
        tokens, starts, _ = self._numerals.read(found.tokens)
        return Hypothesis(tokens, tuple(found.choices[start] for start in starts))

    def as_published(self, found: Hypothesis) -> Hypothesis:
        """In the form of `lcr`. A format with no box gets the one around its joints."""
        found = self.in_bins(found)
        steps = list(zip(found.tokens, found.choices, strict=True))
        box, joints = (steps[:BOX_LENGTH], steps[BOX_LENGTH:]) if self.format.boxed else ([], steps)
        if not self.format.named:
            pairs = zip(self._text.joint_names, joints[::2], joints[1::2], strict=True)
            joints = [
                step
                for name, x, y in pairs
                if (x[0], y[0]) != _NO_BOX[:2]
                for step in (*((piece, TokenChoice()) for piece in name), x, y)
            ]
        if not box:
            bins = [step for step in joints if step[0] in BINS] or [(BINS[0], TokenChoice(0))] * 2
            box = [edge(bins[axis::2], key=lambda step: step[0]) for edge in (min, max) for axis in (0, 1)]
        tokens, choices = zip(*box, *joints, strict=True)
        return Hypothesis(tokens, choices)

    def _spelt(self, tokens: Tokens) -> Tokens:
        return self._numerals.write(tokens) if self._numerals else tokens


class _Numerals:
    """Bin 57 is the text " 057", one token a digit."""

    def __init__(self, text: TextCodec) -> None:
        leading, later = ([text.encode(f"{space}{digit}")[0] for digit in range(10)] for space in (" ", ""))
        self.digits = (leading, later, later)
        """The ten tokens for each place."""

    def write(self, tokens: Tokens) -> Tokens:
        def spelt(token: int) -> Sequence[int]:
            numeral = f"{token - BINS.start:0{_DIGITS}}"
            return [digits[int(digit)] for digits, digit in zip(self.digits, numeral, strict=True)]

        return tuple(piece for token in tokens for piece in (spelt(token) if token in BINS else [token]))

    def read(self, tokens: Tokens) -> tuple[Tokens, list[int], str]:
        """The sequence with bins for numerals; where each of its tokens starts; and any digits left over."""
        read, starts, numeral = [], [], ""
        for place, token in enumerate(tokens):
            digits = self.digits[len(numeral)]
            if token not in digits:
                read.append(token)
                starts.append(place)
            elif len(numeral := numeral + str(digits.index(token))) == _DIGITS:
                read.append(BINS[int(numeral)])
                starts.append(place + 1 - _DIGITS)
                numeral = ""
        return tuple(read), starts, numeral


class _FixedGrammar(Grammar):
    rows = BINS

    def allowed(self, tokens: Tokens) -> Sequence[int]:
        return BINS if len(tokens) < BOX_LENGTH + 2 * len(JOINTS) else ()


class _Unboxed(Grammar):
    def __init__(self, boxed: Grammar) -> None:
        self._boxed, self.rows = boxed, boxed.rows

    def allowed(self, tokens: Tokens) -> Sequence[int]:
        return self._boxed.allowed(_NO_BOX + tokens)


class _Spelt(Grammar):
    def __init__(self, grammar: Grammar, numerals: _Numerals) -> None:
        self._grammar, self._numerals = grammar, numerals
        self.rows = sorted({row for row in grammar.rows if row not in BINS}.union(*numerals.digits))

    def allowed(self, tokens: Tokens) -> Sequence[int]:
        read, _, begun = self._numerals.read(tokens)
        allowed = self._grammar.allowed(read)
        if not allowed or allowed[0] not in BINS:
            return allowed
        unit = 10 ** (_DIGITS - 1 - len(begun))
        lowest, highest = ((token - BINS.start) // unit for token in (allowed[0], allowed[-1]))
        digits = enumerate(self._numerals.digits[len(begun)])
        return [token for digit, token in digits if lowest <= int(f"{begun}{digit}") <= highest]
