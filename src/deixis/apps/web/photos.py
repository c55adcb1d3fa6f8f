"""What the page does with a photo."""

import math
from dataclasses import replace
from pathlib import Path

from deixis.apps.summaries import pointing_summary, summary
from deixis.apps.web.desk import Display, Progress, Retouching
from deixis.apps.web.service import Service, export_still
from deixis.errors import InputError, UnsupportedError
from deixis.export import Export
from deixis.export.masks import Selection
from deixis.io.files import write_json
from deixis.language.checking import check_phrase
from deixis.language.phrases import parse
from deixis.models import Pipeline
from deixis.results import Answer, Details, Mask, Match, Point, PointAnswer

_EVERYTHING = vars(Details(pose=True, parts=True, caption=True))
_BROWSERS_SHOW = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp")


def preview_of(service: Service, photo: Path, _: Progress) -> Path | None:
    if photo.suffix.lower() in _BROWSERS_SHOW:
        return None
    folder = service.fresh_folder()
    with service.scene(photo) as scene:
        scene.picture.save(preview := folder / f"{folder.name}.jpg", quality=90)
    return preview


def opened(service: Service, photo: Path) -> Display:
    with service.scene(photo) as scene:
        try:
            everyone = scene.describe(caption=False)
        except UnsupportedError:
            return Display("Type a phrase.", scene.picture)
    return Display(
        "Type a phrase, or click someone." if everyone.matches else "Nobody is seen.", everyone.draw()
    )


def found(service: Service, photo: Path, text: str) -> Display:
    """Words about a thing, such as "this mug", go to pointing. So does "that one", if someone points."""
    if service.names_a_thing(text):
        return pointed(service, photo, text)
    with service.scene(photo) as scene:
        may_point = isinstance(service.model, Pipeline) and parse(check_phrase(text)).is_demonstrative
        if may_point and scene.point(text).gesture:
            return _shown(scene.point(text, mask=True))
        return _shown(scene.find(text, **_EVERYTHING))


def pointed(service: Service, photo: Path, text: str) -> Display:
    with service.scene(photo) as scene:
        return _shown(scene.point(text, mask=isinstance(service.model, Pipeline)))


def clicked(service: Service, photo: Path, point: Point) -> Display:
    """Whoever owns the pixel, and else the smallest whose box holds it."""
    x, y = point
    with service.scene(photo) as scene:
        everyone = scene.describe(caption=False)
        boxes = [match.box for match in everyone.matches]
        under = {
            rank: scene.describe(box, **_EVERYTHING)
            for rank, box in enumerate(boxes, 1)
            if box.x1 <= x < box.x2 and box.y1 <= y < box.y2
        }

    def distance(answer: Answer) -> tuple[bool, float]:
        (match,) = answer.matches
        return not (match.parts and match.parts.mask()[int(y), int(x)]), match.box.area

    if not under:
        return _shown(replace(everyone, matches=()))
    rank = min(under, key=lambda rank: distance(under[rank]))
    return replace(_shown(under[rank]), words=f"person {rank}")


def retouched(
    service: Service, photo: Path, view: Display, point: Point, selected: str, *, add: bool
) -> Display:
    """A click changes the nearest match's mask, which begins as what is `selected` of them."""
    if not isinstance(view.result, Answer) or not view.result.matches:
        raise InputError("find someone or something first; then a click changes their mask")
    selection = replace(Selection.parse(selected), grow=0, feather=0)
    answer, rest = _selected(service, photo, view, selection)
    matches = answer.matches
    masks = [Mask.from_labels(rest.pixels(replace(answer, matches=(match,)))) for match in matches]
    nearest = min(range(len(matches)), key=lambda index: _distance(matches[index], masks[index], point))
    with service.scene(photo) as scene:
        masks[nearest] = scene.retouch(masks[nearest], point, add=add)
    edited = tuple(replace(match, mask=mask, things=None) for match, mask in zip(matches, masks, strict=True))
    retouching = Retouching(selection, view.retouching.before if view.retouching else view.result)
    return replace(_shown(replace(answer, matches=edited)), words=view.words, retouching=retouching)


def exported(service: Service, photo: Path, view: Display, format: str, name: str) -> Display:
    answer, stem = view.result, service.fresh_folder() / name
    assert isinstance(answer, Answer)
    if format == "answer":
        write_json(file := stem.with_name(f"{name}.json"), answer.to_dict())
        return replace(view, download=file)
    wanted = Export.of(format, stem)
    if wanted.format in ("mask", "cutout"):
        answer, rest = _selected(service, photo, view, Selection.parse(wanted.option))
        if not rest.pixels(answer).any():
            raise InputError(
                f"the {wanted.format} would be empty: this answer has no {wanted.option or 'match'}"
            )
        if rest.is_whole:
            format = f"{wanted.format}:grow:{rest.grow},feather:{rest.feather}"
    return replace(view, download=export_still(answer, format, stem, photo.name))


def _selected(service: Service, photo: Path, view: Display, selection: Selection) -> tuple[Answer, Selection]:
    """An answer, and what is still to be selected of it. Clicks count only for what they were made on."""
    answer = view.result
    assert isinstance(answer, Answer)
    if view.retouching:
        if replace(selection, grow=0, feather=0) == view.retouching.selection:
            return answer, replace(selection, parts=(), things=())
        answer = view.retouching.before
    if isinstance(answer, PointAnswer) and not selection.is_whole:
        raise InputError("a thing that is pointed at has no parts; leave the mask's field empty")
    if not selection.things:
        return answer, selection

    def completed(match: Match) -> Match:
        (own,) = scene.describe(match.owner or match.box, caption=False, things=selection.things).matches
        return replace(match, things=own.things)

    with service.scene(photo) as scene:
        return replace(answer, matches=tuple(map(completed, answer.matches))), selection


def _distance(match: Match, mask: Mask, point: Point) -> tuple[bool, float]:
    return not mask.array[int(point[1]), int(point[0])], math.dist(match.box.centre, point)


def _shown(answer: Answer) -> Display:
    lines = [*(pointing_summary(answer) if isinstance(answer, PointAnswer) else ()), *summary(answer)]
    return Display("\n".join(lines), answer.draw(), result=answer, words=answer.text or "")
