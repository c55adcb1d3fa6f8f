"""The benchmarks for people, and the two sources of answers: a model, or a file from another tool."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from deixis.datasets.examples.from_folder import folder_examples
from deixis.datasets.examples.sources import example_files, open_examples
from deixis.datasets.folder import DataFolder, is_data_folder
from deixis.errors import InputError, UnsupportedError
from deixis.evaluation.benchmarks import colours, finding, grounding, keypoints, parts
from deixis.evaluation.benchmarks.benchmark import Answers, Benchmark
from deixis.evaluation.benchmarks.paper_tasks import paper_benchmark
from deixis.evaluation.metrics.intervals import Figure
from deixis.evaluation.metrics.paper import DocumentFrequencies
from deixis.io.files import located, read_json_lines
from deixis.language.checking import ScriptError
from deixis.models import Answerer, Model
from deixis.progress import tracked
from deixis.results import Match
from deixis.results.requests import Request
from deixis.tasks import TASKS


def folder_sets(pictures: Path) -> dict[str, Callable[[DataFolder], Benchmark]]:
    """`pictures` gets those that a benchmark has to make."""
    return {
        "phrases": grounding.phrases,
        "unforced": grounding.unforced,
        "natural": grounding.natural,
        "everyday": grounding.everyday,
        "absent": grounding.absent,
        "garments": grounding.garments,
        "colour-phrases": colours.phrases,
        "everyone": finding.everyone,
        "keypoints": keypoints.keypoints,
        "upside-down": partial(keypoints.upside_down, pictures=pictures),
        "sport": keypoints.sport,
        "ccp": parts.clothing,
        "outlines": parts.outlines,
        "sides": parts.sides,
        "cihp": parts.cihp,
        "colours": colours.captions,
    }


def build(data: Path, split: str, names: Sequence[str], pictures: Path) -> dict[str, Benchmark]:
    """The named benchmarks, or all for which there is data. `pictures` gets those that a table holds."""
    known = (*folder_sets(pictures), *TASKS) if is_data_folder(data) else TASKS
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no set {unknown[0]!r} for {data}; the sets are {', '.join(known)}")
    if is_data_folder(data):
        return _of_folder(DataFolder(data, split), names, pictures)
    benchmarks = {}
    for file in example_files(data, split) if data.is_dir() else [data]:
        sets, words = open_examples(file, split), file.with_name(f"{file.stem.partition('_')[0]}-words.p")
        frequencies = DocumentFrequencies.read(words) if "rhrc" in sets and words.exists() else None
        # Poses and parts are scored with their boxes, so plain boxes are asked for only if they add examples.
        covered = any(len(sets.get(task, ())) == len(sets.get("rec", ())) for task in ("rkpt", "rpar"))
        for task in (task for task in sets if (task in names if names else task != "rec" or not covered)):
            name = (
                f"{file.relative_to(data).with_suffix('').as_posix() if data.is_dir() else file.stem}/{task}"
            )
            benchmarks[name] = paper_benchmark(name, task, sets[task], pictures, frequencies)
    if not benchmarks:
        raise InputError(f"{data} has no examples for {', '.join(names)}")
    return benchmarks


def _of_folder(data: DataFolder, names: Sequence[str], pictures: Path) -> dict[str, Benchmark]:
    """The paper's tasks are scored only when named, since two of them need labels from a model."""
    makers = folder_sets(pictures)
    benchmarks = {name: makers[name](data) for name in names or makers if name in makers}
    if tasks := [task for task in TASKS if task in names]:
        sets = folder_examples(data)
        benchmarks |= {task: paper_benchmark(task, task, sets.get(task, []), pictures) for task in tasks}
    empty = [name for name, benchmark in benchmarks.items() if not benchmark.requests]
    if empty and (names or len(empty) == len(makers)):
        raise InputError(f"{data.root} has no {data.split} data for {', '.join(empty)}")
    return {name: benchmark for name, benchmark in benchmarks.items() if name not in empty}


def requests_of(benchmarks: Iterable[Benchmark]) -> list[Request]:
    """Each request once, with those for one picture together."""
    unique = {request.id: request for benchmark in benchmarks for request in benchmark.requests}
    return sorted(unique.values(), key=lambda request: request.image)


def ask(model: Model, requests: Sequence[Request]) -> Answers:
    """The model's answers, less those to jobs that it cannot do. A phrase it cannot read finds nobody."""
    answer, answers = Answerer(model), {}
    for request in tracked(requests, "answering"):
        try:
            answers[request.id] = answer(request).matches
        except ScriptError:
            answers[request.id] = ()
        except UnsupportedError:
            continue
    return answers


def read_predictions(path: Path) -> Answers:
    """Answer lines as `deixis batch` writes them. They need `id` and `matches`, and the size for parts."""
    answers: dict[str | int, list[Match]] = {}
    for number, line in read_json_lines(path):
        with located(f"{path}, line {number}"):
            if line["id"] in answers:
                raise InputError(f"the id {line['id']!r} is answered twice")
            if "error" not in line:
                has_parts = any("parts" in match for match in line["matches"])
                size = (line["width"], line["height"]) if has_parts else (0, 0)
                answers[line["id"]] = [Match.from_dict(match, size) for match in line["matches"]]
    return answers


def score(
    benchmarks: Mapping[str, Benchmark], answers: Answers
) -> tuple[dict[str, list[Figure]], dict[str, str]]:
    """Each benchmark's figures, and why any other has none.

    A benchmark needs all of its answers: counting a missing one as "nobody" would reward silence.
    """
    figures, skipped = {}, {}
    for name, benchmark in benchmarks.items():
        missing = [request.id for request in benchmark.requests if request.id not in answers]
        if missing:
            skipped[name] = (
                f"{len(missing)} of {len(benchmark.requests)} requests have no answer, such as {missing[0]}"
            )
        else:
            figures[name] = benchmark.score(answers)
    return figures, skipped
