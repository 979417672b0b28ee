import copy
import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import scipy.stats
from helpers import ROOT, SHORT_RUN, get_error_message, read_results, run_cli, run_fit

from audiofew.experiment.published import find_published_results
from audiofew.experiment.report import Report, Section
from audiofew.experiment.results import read_results as read_results_file
from audiofew.experiment.results import remove_absolute_paths, write_results
from audiofew.experiment.summary import summarize_run


@pytest.fixture
def add_variant(trained_run):
    """Writes a copy of a real run's results with the given name and 5-way 5-shot accuracies."""

    def add_variant(
        name, tests, validations=None, fold=None, options=None, evaluation="inductive", **data
    ):
        for seed, (test, validation) in enumerate(zip(tests, validations or tests, strict=True)):
            results = read_results(trained_run) | {"name": name, "seed": seed}
            results["evaluation"] = evaluation
            results["data"] |= data | ({"fold": fold} if fold else {})
            results["config"]["model"]["init_args"] |= options or {}
            for split, accuracy in {"test": test, "validation": validation}.items():
                results[split] = {"5way_5shot": {"accuracy": accuracy, "ci95": 0.001}}
            directory = Path("runs", str(len(list(Path().glob("runs/*")))))
            write_results(directory, results)
            shutil.copy(trained_run / "attention.safetensors", directory)

    return add_variant


def read_rows(table):
    (section,) = Report([Path("runs")]).sections
    return [
        dict(zip(section.tables[table].header, row, strict=True))
        for row in section.tables[table].rows
    ]


def test_report_ranks_by_validation_and_tests_paired_differences(add_variant):
    a, b = [0.70, 0.80, 0.90], [0.71, 0.811, 0.909]
    add_variant("A", a, [0.9, 0.9, 0.9])
    add_variant("B", b, [0.5, 0.5, 0.5])
    first, second = read_rows("accuracy")
    assert (first["Variant"], second["Variant"], first["Test"]) == ("A", "B", "80.00 ± 24.84")
    (difference,) = read_rows("differences")
    assert (difference["Pair"], difference["Verdict"]) == ("A − B", "worse")
    assert float(difference["p"]) == pytest.approx(scipy.stats.ttest_rel(a, b).pvalue, abs=5e-4)


def test_report_gives_no_verdict_for_noise_or_one_seed(add_variant):
    add_variant("A", [0.80, 0.83, 0.79])
    add_variant("B", [0.81, 0.79, 0.80])
    add_variant("C", [0.2])
    assert [row["Verdict"] for row in read_rows("differences")] == [
        "not shown",
        *["no verdict: one seed"] * 2,
    ]


def test_report_does_not_pool_other_data_protocols_or_recipes(add_variant):
    add_variant("A", [0.1, 0.2])
    add_variant("A", [0.3], options={"lr": 0.5})
    add_variant("A", [0.5], fingerprint="other")
    add_variant("A", [0.7], queries=3)
    sections = Report([Path("runs")]).sections
    assert [len(section.comparison.variants) for section in sections] == [2, 1, 1]
    assert len({section.heading for section in sections}) == 3
    assert sections[0].comparison.variants[0].name == "A (model.lr=0.5)"


def test_report_counts_a_repeated_seed_once(add_variant):
    add_variant("A", [0.5])
    add_variant("A", [0.5])
    assert read_rows("accuracy")[0]["Seeds"] == "1"


def test_report_averages_folds_within_complete_seeds(add_variant):
    add_variant("A", [0.6, 0.7, 0.1], fold=1)
    add_variant("A", [0.8, 0.9], fold=2)
    (row,) = read_rows("accuracy")
    assert (row["Seeds"], row["Folds"], row["Test"][:5]) == ("2", "1, 2", "75.00")


def test_report_escapes_names_in_every_format(add_variant, capsys):
    name = "=1+1 <script>x</script> a|b $_{%$ [red]"
    add_variant(name, [0.8, 0.9])
    add_variant("plain", [0.7, 0.8])
    run_cli("report", "runs")
    assert name in capsys.readouterr().out
    page, table, markdown, latex = (
        Path(f"runs/report/report.{s}").read_text() for s in ("html", "csv", "md", "tex")
    )
    assert "<script>" not in page
    assert (
        len(re.findall(r'src="data:image/png;base64,', page))
        == len(re.findall("src=|href=", page))
        == 5
    )
    first = next(csv.DictReader(table.splitlines()))
    assert (first["variant"], first["mean"]) == (f"'{name}", "0.85")
    assert r"\<script\>x\</script\> a\|b" in markdown
    assert r"\$\_\{\%\$" in latex


def test_report_names_invalid_directories_and_files(add_variant):
    assert "not a directory" in get_error_message("report", "runs")
    assert "no finished run" in get_error_message("report", ".")
    add_variant("A", [0.5])
    assert "--baseline B" in get_error_message("report", "runs", "--baseline=B")
    for text, problem in {
        '{"format": 99}': "newer",
        '{"format"': "damaged",
        '{"format": 1}': "lacks",
    }.items():
        Path("runs/0/results.json").write_text(text)
        assert re.search(f"results.json .*{problem}", get_error_message("report", "runs"))


def test_find_published_results_matches_only_the_real_benchmark():
    results = run_fit("--config=proto_ha", *SHORT_RUN)
    assert find_published_results(results) is None  # the tests' ESC-50 is a small fake
    results["data"]["dataset"] = results["trained_on"] = "ESC-50"
    text = summarize_run(results)
    for part in (
        "90.35",
        "80.08",
        "Wang 2022, table 3.1",
        "classes:",
        "3.6 (theirs 3.5)",
        "Perturb (theirs Roll)",
    ):
        assert part in text
    other = copy.deepcopy(results)
    other["config"]["model"]["init_args"]["pooling"] = {"class_path": "mine.Pooling"}
    assert find_published_results(other) is None
    results["data"]["protocol"] = "30/10/10"
    assert find_published_results(results).table == "3.3"
    louder_noise = results["data"] | {"noise": {"name": "scenes", "ratios_db": [-20]}}
    assert find_published_results(results | {"data": louder_noise}) is None
    assert find_published_results(results | {"replaced_head": "Ridge"}) is None
    results["evaluation"] = "transductive"
    assert find_published_results(results) is None
    assert "evaluation is transductive" in summarize_run(results)


def test_report_labels_and_separates_transductive_and_adapting_runs(add_variant):
    add_variant("A", [0.5, 0.6])
    add_variant("A", [0.7, 0.8], evaluation="transductive")
    add_variant("A", [0.9, 1.0], evaluation="adaptive")
    report = Report([Path("runs")])
    means = {r["evaluation"]: r["mean"] for r in report.create_records() if r["split"] == "test"}
    expected = {"inductive": 0.55, "transductive": 0.75, "encoder-adapting": 0.95}
    assert means == pytest.approx(expected)
    assert not any("differences" in section.tables for section in report.sections)
    assert sum("transductive" in section.heading for section in report.sections) == 1


def test_report_replaces_only_its_own_unchanged_files(add_variant, monkeypatch):
    monkeypatch.setattr(Section, "plots", {"accuracy": b"png"})
    add_variant("A", [0.5])
    Path("paper").mkdir()
    Path("paper/report.tex").write_text("my thesis")
    assert "--overwrite" in get_error_message("report", "runs", "--output=paper")
    assert {p.name: p.read_text() for p in Path("paper").glob("[!.]*")} == {
        "report.tex": "my thesis"
    }
    run_cli("report", "runs", "--output=paper", "--overwrite")
    add_variant("Second", [0.6])
    run_cli("report", "runs", "--output=paper")
    assert "Second" in Path("paper/report.tex").read_text()
    Path("paper/report.md").write_text("edited")
    assert "report.md" in get_error_message("report", "runs", "--output=paper")


@pytest.mark.parametrize("format_version", [1, 2])
def test_results_hold_no_source_names_or_absolute_paths(format_version):
    run = json.loads((ROOT / "tests/formats/1/results.json").read_text())
    run["name"] = "A data.root=/home/ann/my clips model.lr=0.1"
    run["config"]["data"]["init_args"]["root"] = "C:\\Users\\ann\\clips"
    run["shared_with_training"]["sources"] = ["file:ann/1.wav", "file:ann/2.wav"]
    if format_version == 1:
        Path("results.json").write_text(json.dumps(run))
    else:
        write_results(Path(), run)
        assert "ann" not in re.findall(r"\w+", Path("results.json").read_text())
    loaded = read_results_file(Path("results.json"))
    assert re.fullmatch(r"A data.root=my clips#\w{6} model.lr=0.1", loaded["name"])
    assert loaded["config"]["data"]["init_args"]["root"].startswith("clips#")
    assert (loaded["format"], loaded["test"]) == (format_version, run["test"])
    assert "Also in training, 2 sources" in summarize_run(loaded)


def test_remove_absolute_paths_keeps_different_paths_apart():
    first, second, *others = remove_absolute_paths(["/a/model", "~/model", "35/5/10", "org/model"])
    assert first != second
    assert others == ["35/5/10", "org/model"]
