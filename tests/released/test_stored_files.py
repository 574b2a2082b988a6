"""What users stored with the release b507b0e opens whole. Never write `files/` again."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.instance.digest import file_digest
from mitlp_opt.research.studies.instances import StudyInstances
from tests.support.bay_towns import check_by_counting

FILES = Path(__file__).with_name("files")


def assert_same_plan(result, name):
    found, stored = result.to_dict(), json.loads((FILES / name).read_text())
    assert found["status"] == stored["status"]
    assert found["objective"] == pytest.approx(stored["objective"], rel=1e-9)
    for table in ("sites", "assignments"):
        for row, old in zip(found[table], stored[table], strict=True):
            for key, cell in old.items():
                assert row[key] == (pytest.approx(cell) if isinstance(cell, float) else cell)


def test_an_imported_instance_gives_the_same_plan():
    result = mo.solve(FILES / "imported/instance.json", gap=0, exclude=["s3"])
    assert_same_plan(result, "imported-result.json")


def test_a_generated_instance_gives_the_same_plan():
    result = mo.solve(FILES / "generated/instance.json", 3, gap=0)
    assert_same_plan(result, "generated-result.json")


def test_a_generated_folder_is_still_known_as_ours_and_can_be_replaced(tmp_path):
    town = shutil.copytree(FILES / "generated", tmp_path / "town")
    assert main(["generate", "tiny", "--out", str(town)]) == 0
    assert "tiny" in (town / "instance.json").read_text()


def test_learnt_settings_give_the_same_plan():
    instance = mo.load(FILES / "generated/instance.json").with_settings(FILES / "settings.json")
    assert_same_plan(mo.solve(instance, 3, gap=0), "learnt.json")


def test_a_forest_fits_its_instance_and_gives_the_same_plan():
    forest = mo.load_forest(FILES / "generated.forest")
    result = mo.query_forest(forest, mo.load(FILES / "generated/instance.json"), 3)
    assert_same_plan(result, "forest-result.json")


def test_an_instance_with_bays_and_hours_now_obeys_its_bays():
    instance, stored = (
        mo.load(FILES / "bays.json"),
        json.loads((FILES / "bays-result.json").read_text()),
    )
    for result in (mo.solve(instance, 2), mo.query_forest(FILES / "bays.forest", instance, 2)):
        check_by_counting(result, 1440)
        assert set(result.sites["capacity"]) == {12} and result.served < stored["served"]


def test_a_capacity_gives_the_old_reading_of_bays_and_hours(tmp_path):
    shutil.copytree(FILES / "generated", tmp_path / "generated")
    document = json.loads((FILES / "bays.json").read_text())
    document["categories"] = {"VCS": {"capacity": 1 * 24 * 60 // 117}}
    (tmp_path / "total.json").write_text(json.dumps(document))
    assert_same_plan(mo.solve(tmp_path / "total.json", 2, gap=0), "bays-result.json")


def test_a_result_can_be_explained_under_its_constraints(capsys):
    instance, plan = FILES / "imported/instance.json", FILES / "imported-result.json"
    assert main(["explain", str(instance), "--plan", str(plan), "--site", "s3"]) == 0
    said = capsys.readouterr().out
    assert f"{json.loads(plan.read_text())['objective']:.6f}" in said
    assert "exclude" in said


def test_a_study_resumes_with_its_saved_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("mitlp_opt.research.studies.plots.write_plots", lambda *_: [])
    folder = shutil.copytree(FILES, tmp_path / "files")
    journal = folder / "study/runs.jsonl"
    saved = b"".join(journal.read_bytes().splitlines(keepends=True)[:-1])
    journal.write_bytes(saved)
    with ThreadPoolExecutor(1) as pool:
        study = mo.study(folder / "study.json", folder / "study", executor=pool)
    assert (study.planned, study.reused) == (9, 8)
    assert journal.read_bytes().startswith(saved)
    columns = ["instance", "method", "status", "objective", "bound", "served", "sites", "gap"]
    found, stored = (pd.read_csv(top / "study/rows.csv")[columns] for top in (folder, FILES))
    pd.testing.assert_frame_equal(found, stored)


def test_runs_that_ignored_the_bays_of_a_sites_table_are_not_reused(tmp_path):
    """The release stored the digest of the files alone."""
    file = shutil.copytree(FILES / "imported", tmp_path / "city") / "instance.json"
    case = SimpleNamespace(source=SimpleNamespace(origin=file, file=file))
    assert StudyInstances([case]).digest(case) == file_digest(file)
    sites = file.with_name("sites.parquet")
    pd.read_parquet(sites).assign(bays=1).to_parquet(sites)
    assert StudyInstances([case]).digest(case) != file_digest(file)


def test_an_evaluation_repeats_none_of_its_saved_jobs(tmp_path):
    """If a new field of an instance fails this, give it a default: see `instance/digest.py`."""
    folder = shutil.copytree(FILES / "evaluation", tmp_path / "evaluation")
    saved, instance = (folder / "runs.jsonl").read_bytes(), FILES / "generated/instance.json"
    with ThreadPoolExecutor(1) as pool:
        mo.evaluate(instance, 2, methods="random", repeats=1, resume=folder, executor=pool)
    assert b'"plans"' in saved and (folder / "runs.jsonl").read_bytes() == saved
