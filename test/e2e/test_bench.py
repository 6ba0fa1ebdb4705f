"""The benchmarks' generator and arithmetic. Nothing is timed."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bench import goals
from bench.growth import measure_deviation
from bench.measure import make_plan, write_model
from bench.results import Results, Timing, Training
from bench.speed_ups import draw_speed_ups
from bench.wide.cases import DECKS, RANGES, draw_cases, parse_case
from bench.wide.results import OUTCOMES, Outcome, format_outcomes


@pytest.mark.parametrize("seed", range(5))
def test_twelve_cases_reach_every_end(seed):
    cases = draw_cases(seed, 12)
    for key, ends in RANGES.items():
        sizes = [getattr(case, key) for case in cases]
        assert (min(sizes), max(sizes)) == ends
    for key in DECKS.keys() - {"dropout"}:
        assert {getattr(case, key) for case in cases} == set(DECKS[key])
    assert any(case.width % 2 for case in cases)
    assert [parse_case(case.name) for case in cases] == cases


def test_only_the_seed_decides_the_draw():
    assert draw_cases(0, 14)[:5] == draw_cases(0, 5) != draw_cases(1, 5)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gpt2-w64", "is not of the form"),
        ("gpt3-w64-h2x32-n2-1x8-v256-d0-f32-all-host-binary", "choose the family"),
        ("gpt2-w64-h3x32-n2-1x8-v256-d0-f32-all-host-binary", "make up the width"),
        ("encoder-w64-h2x32-n2-1x8-v256-d0-f32-all-host-binary", "only Python"),
    ],
)
def test_bad_name(name, cause):
    with pytest.raises(ValueError, match=cause):
        parse_case(name)


@pytest.mark.parametrize("family", ["gpt2", "bert", "llama", "lora"])
def test_useful_flops_are_those_of_the_plan(family, tmp_path):
    case = parse_case(f"{family}-w256-h4x64-n2-2x32-v500-d0-f32-all-host-binary")
    plan = make_plan(tmp_path, write_model(case.workload, "f32", tmp_path))
    planned = plan["step_flops"] - plan["recompute_flops"]
    # A plan also counts the scores that attention's gradient computes again.
    assert 0.98 * planned < case.count_flops() <= planned


def test_report_lists_the_misses_worst_first(tmp_path):
    def outcome(share, *peers):
        return Outcome(share, 100, 1, {f"mode{i}": s for i, s in enumerate(peers)})

    outcomes = {
        "fast": outcome(10, 8),
        "near": outcome(70, 1),
        "dense": outcome(80, 1),
        "far": outcome(20, 9, 0.5),
    }
    for name, each in outcomes.items():
        OUTCOMES.save(tmp_path, name, each)
    _, summary, misses = format_outcomes(OUTCOMES.load(tmp_path)).split("\n\n")
    assert "4 speed-ups is 1.41x" in summary
    assert misses.splitlines()[2:] == [
        "| `far` | 1.00 s | 500.0 ms | mode1 | 0.50x | 20% |",
        "| `near` | 1.00 s | 1.00 s | mode0 | 1.00x | 70% |",
    ]


def test_goals():
    ours = Timing(2, 3, 0, 600, 2)
    peers = {"eager": replace(ours, peak_bytes=1000)}
    leaner = peers | {"compile": replace(ours, peak_bytes=800)}
    results = Results("", 2, "", 60, {"bf16": 100})
    results.training += [
        Training("bert-128", "bf16", 162, ours, leaner),
        Training("gpt2", "bf16", 150, ours, peers),
    ]
    results.compile_seconds |= {"a": 6, "b": 1}
    assert [(v.figure, v.is_met) for v in goals.judge(results)] == [
        ("81.0%", True),
        ("75.0%", False),
        ("0.75x", False),
        ("0.60x", True),
        ("6.00 s", False),
    ]


def test_deviation_from_linear():
    sizes = [1, 2, 5, 10]
    assert measure_deviation(sizes, [3 + 2 * n for n in sizes]) < 1e-9
    assert measure_deviation(sizes, [n + n * n / 5 for n in sizes]) > 0.1


def test_chart_starts_with_the_smallest_lead():
    groups = {"Drawn shapes": {"<b>": 3, "c": 0.7}, "Other operations": {"a": 1.1}}
    texts = [part.text for part in ElementTree.fromstring(draw_speed_ups(groups, ""))]
    assert [text for text in texts if text in ("a", "<b>", "c")] == ["c", "a", "<b>"]
