"""A phrase that goes with a gesture, in the parts that YouRefIt labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self


class Relation(NamedTuple):
    """`("on", "table")`, `("larger", "cup")`, or with no target `("left", None)` and `("largest", None)`."""

    relation: str
    target: str | None = None


@dataclass(frozen=True)
class Parse:
    """A phrase in the four parts that YouRefIt labels."""

    target: str | None = None
    """The words that name the thing; None for "that one"."""
    attributes: tuple[str, ...] = ()
    spatial: tuple[Relation, ...] = ()
    comparative: Relation | None = None

    @property
    def description(self) -> str | None:
        """What the thing itself looks like, as in "red bottle"; None if the phrase does not say."""
        if not self.target and not self.attributes:
            return None
        before = [words for words in self.attributes if " " not in words]
        after = [words for words in self.attributes if " " in words]
        return " ".join([*before, self.target or "object", *after])

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "attributes": list(self.attributes),
            "spatial": [relation._asdict() for relation in self.spatial],
            "comparative": self.comparative and self.comparative._asdict(),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        comparative = fields.get("comparative")
        return cls(
            fields.get("target"),
            tuple(fields.get("attributes", ())),
            tuple(Relation(**relation) for relation in fields.get("spatial", ())),
            Relation(**comparative) if comparative else None,
        )
