import base64
import json
import math
from dataclasses import replace

import pytest

from deixis import Box, Match
from deixis.datasets.examples.files import write_examples
from deixis.datasets.examples.sources import open_examples
from deixis.evaluation.metrics.captions import bleu, bleu_counts, rouge_l


@pytest.fixture
def scored(cli, example_file, tmp_path):
    """Scores answers that are the truth as `change` leaves it."""
    first, second = open_examples(example_file, "")["rpar"]
    examples = [replace(first, group="identity", text="<i>one</i>"), replace(second, group="future")]
    write_examples(data := tmp_path / "set_test.jsonl", examples)

    def run(change, *options):
        requests, answers = tmp_path / "requests.jsonl", tmp_path / "answers.jsonl"
        cli("eval", "--data", data, "--write-requests", requests)
        lines = []
        for request in map(json.loads, requests.read_text().splitlines()):
            example = examples[int(request["id"][-1])]
            matches = change(example, replace(example.as_match(), caption=example.captions[0]))
            lines.append(
                {
                    "id": request["id"],
                    "width": 320,
                    "height": 160,
                    "matches": list(map(Match.to_dict, matches)),
                }
            )
        answers.write_text("\n".join(map(json.dumps, lines)))
        sets = json.loads(cli("eval", "--data", data, "--predictions", answers, "--json", *options).out)[
            "sets"
        ]
        return {
            (name.split("/")[1], row["name"]): row["value"] for name, rows in sets.items() for row in rows
        }

    return run


def test_the_truth_gets_full_marks_on_every_measure(scored):
    figures = scored(lambda example, match: [match])
    assert {task for task, _ in figures} == {"rkpt", "rpar", "rhrc"}
    assert {"COCO box AP", "COCO keypoint AP", "COCO mask AP, whole person", "BLEU-4", "ROUGE-L"} < {
        name for _, name in figures
    }
    for (_, name), value in figures.items():
        assert value == pytest.approx(1000 if "CIDEr" in name else 100), name


def test_scores_are_split_by_dimension_and_the_worst_cases_are_drawn(scored, tmp_path):
    figures = scored(
        lambda example, match: [match] * (example.group == "future"),
        "--report",
        tmp_path / "report",
        "--worst",
        1,
    )
    poses = 'poses with OKS 0.5 ("OKS AP")'
    assert [figures["rkpt", poses + group] for group in ("", ": identity", ": future")] == [50, 0, 100]
    assert figures["rkpt", "COCO keypoint AP"] == pytest.approx(100 * 51 / 101)
    page = (tmp_path / "report" / "report.html").read_text()
    assert (page.count("<img"), "pair.png: &lt;i&gt;one" in page, "<i>" in page) == (3, True, False)
    assert len(json.loads((tmp_path / "report" / "scores.json").read_text())["sets"]) == 3


def test_the_papers_box_measure_is_kinder_than_cocos(scored):
    figures = scored(
        lambda example, match: [
            replace(match, box=Box(*match.box[:3], match.box.y1 + 0.62 * match.box.height))
        ]
    )
    assert (figures["rkpt", 'boxes with IoU 0.5 ("AP@50")'], figures["rkpt", "COCO box AP"]) == pytest.approx(
        (100, 30)
    )


@pytest.mark.slow
def test_any_model_is_scored_on_a_table_that_holds_its_pictures(cli, small_data, tmp_path):
    picture = base64.b64encode((small_data / "people" / "pair.png").read_bytes()).decode()
    (table := tmp_path / "refcoco_testA.tsv").write_text(f"1\t1\tperson in orange\t6,5,115,160\t{picture}\n")
    scores = json.loads(cli("eval", "--data", tmp_path, "--split", "testA", "--json").out)
    assert scores["sets"][f"{table.stem}/rec"][0]["value"] == 100


def test_caption_measures_by_hand():
    said, true = "A man in a red coat.", ["a man in a long red coat", "Somebody"]
    assert bleu(bleu_counts(said, true)) == pytest.approx(
        (4 / 5 * 2 / 4 * 1 / 3) ** 0.25 * math.exp(1 - 7 / 6)
    )
    assert rouge_l(said, true) == pytest.approx(2.44 * 6 / 7 / (6 / 7 + 1.44))
    assert (bleu(bleu_counts("", true)), rouge_l("", true)) == (0, 0)
