"""A tree read as being about things: in YouRefIt's four parts, and as a detector's query."""

from dataclasses import replace

from deixis.language import lexicon as known
from deixis.language.inflection import is_participle, with_article
from deixis.language.tree import Description, Except, Modifier, Not, Referent, Related, Tree, Union
from deixis.results import Parse, Relation


def thing_in(tree: Tree) -> Referent:
    """The first thing named. A gesture means one at a time."""
    match tree:
        case Except(whole, excluded):
            thing = thing_in(whole)
            ruled_out = excluded.parts if isinstance(excluded, Union) else (excluded,)
            return replace(thing, conditions=(*thing.conditions, *map(Not, ruled_out)))
        case Union(parts):
            return as_thing(parts[0])
        case Referent():
            return as_thing(tree)
    return Referent()


def as_thing(referent: Referent) -> Referent:
    """Said of a thing, "on the table" is a relation, where "on the phone" would describe a person."""
    described, related = [], []
    for modifier in referent.description.modifiers:
        if relation := relation_in(modifier):
            related.append(relation)
            described += [Modifier(word, "") for word in modifier.opener.split()[:1] if is_participle(word)]
        else:
            described.append(modifier)
    description = replace(referent.description, modifiers=tuple(described))
    return replace(referent, description=description, conditions=(*related, *referent.conditions))


def relation_in(modifier: Modifier) -> Related | None:
    words = [word for word in modifier.rest.split() if word not in known.DETERMINERS]
    first, _, preposition = modifier.opener.partition(" ")
    relation = known.PREPOSITIONS.get(preposition if is_participle(first) else modifier.opener)
    if (
        not words
        or not relation
        or (relation == "in" and words[-1] in known.GARMENT_WORDS.keys() | known.COLOUR_WORDS.keys())
    ):
        return None
    return Related(relation, (Referent(Description(words[-1], tuple(words[:-1]), words=tuple(words))),))


def query_for(description: Description) -> str | None:
    """In the form that detectors are trained on; None if the words say nothing of how the thing looks."""
    if description.original:
        return description.original
    if not (description.head or description.modifiers):
        return None
    text = " ".join([*description.qualifiers, description.noun or "object", *map(str, description.modifiers)])
    return text if description.noun in known.PAIRS else with_article(text)


def parse_of(tree: Tree) -> Parse:
    """The four parts have no place for what is ruled out."""
    referent = thing_in(tree)
    description, comparative = referent.description, None
    attributes = [word for word in description.qualifiers if word in known.ATTRIBUTES or not description.noun]
    attributes += [str(each) for each in description.modifiers if not each.rest.startswith("of ")]
    spatial = []
    for related in (each for each in referent.conditions if isinstance(each, Related)):
        relation = Relation(
            related.relation, " and ".join(_named(each) for each in related.landmarks) or None
        )
        if related.own_side:
            spatial.append(Relation(related.relation, known.SPEAKER))
        elif related.relation in known.DEGREES:
            comparative = relation
        else:
            spatial.append(relation)
    spatial += [Relation(*place) for place in description.places]
    if referent.ranking and referent.ranking.said and comparative is None:
        comparative = Relation(referent.ranking.said)
    compound = [word for word in description.qualifiers if word not in known.ATTRIBUTES]
    contents = [each.rest for each in description.modifiers if each.rest.startswith("of ")]
    target = (
        " ".join([*compound, referent.noun_as_said or description.noun, *contents])
        if description.noun
        else None
    )
    return Parse(target, tuple(word for word in attributes if word != "and"), tuple(spatial), comparative)


def _named(referent: Referent) -> str:
    return " ".join(
        [*referent.description.qualifiers, referent.noun_as_said or referent.description.noun or "one"]
    )
