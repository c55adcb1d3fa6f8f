"""The one way in: from a user's words to a phrase that `find`, `track` and `point` can all act on."""

from dataclasses import dataclass
from functools import lru_cache

from deixis.language.checking import normalised
from deixis.language.foreign import parse_foreign
from deixis.language.grammar import parse_english
from deixis.language.lexicon import DEMONSTRATIVES
from deixis.language.pointing import parse_of
from deixis.language.preparing import prepare
from deixis.language.tree import Referent, Tree
from deixis.language.words import split
from deixis.results import Parse


@dataclass(frozen=True)
class Phrase:
    text: str | None
    """As it was typed, in its plain form. A gesture may come with none."""
    tree: Tree

    @property
    def understood(self) -> str:
        return str(self.tree)

    @property
    def is_demonstrative(self) -> bool:
        """Whether it may go with a gesture, as "that one" does."""
        return isinstance(self.tree, Referent) and self.tree.determiner in DEMONSTRATIVES

    @property
    def words(self) -> list[str]:
        """All of them, unparsed."""
        return [word for word in split(self.text or "") if word != ","] or ["person"]

    @property
    def parse(self) -> Parse:
        """In the four parts that YouRefIt labels."""
        return parse_of(self.tree)


@lru_cache(1000)
def parse(text: str | None) -> Phrase:
    if text is None:
        return Phrase(None, Referent())
    plain = normalised(text)
    return Phrase(plain, parse_foreign(plain) or parse_english(prepare(plain)))
