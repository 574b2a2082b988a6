import pandas as pd
import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import grid

PLAN = {"category": "VCS", "k": 1}


def test_check_and_the_report_know_what_the_import_moved_and_lost(tmp_path):
    trips = pd.DataFrame({"from_x": 0, "from_y": range(12), "to_x": 400, "to_y": 0})
    trips.loc[3, "to_y"] = -700
    trips.assign(depart="8:00").to_csv(tmp_path / "trips.csv", index=False)
    city = mo.import_city(**grid(), trips=tmp_path / "trips.csv", **PLAN)
    (warning,) = city.warnings
    for instance in (city.instance(), city.write(tmp_path / "city")):
        audit = mo.check(instance)
        (lost,) = audit.rows("left_out")
        assert (lost["row"], lost["customer"], lost["to_metres"]) == (5, "trip-4", 700)
        assert audit.summary["left out"][0] == "1 of 12 trips (8.33%)."
        farthest = {"row": 13, "customer": "trip-12", "end": "from", "metres": 11}
        assert audit.trip_snaps["count"] == 22 and audit.trip_snaps["farthest"][0] == farthest
        result = mo.solve(instance)
        assert result.warnings[:1] == audit.warnings == (f"On import: {warning}",)
    result.write(tmp_path / "report.html", personal=True)
    assert f"<li>On import: {warning}</li>" in (tmp_path / "report.html").read_text("utf-8")


def test_flows_and_check_ins_are_recorded_together():
    flows = [{"from_x": 0, "from_y": 5, "to_x": 400, "to_y": 0, "flow": n} for n in (0, 2)]
    times = ["2024-03-05 11:00", "2024-03-05 10:00"]
    log = pd.DataFrame({"customer": "ann", "time": times, "x": [0, 600], "y": [0, 40]})
    snaps = mo.check(mo.import_city(**grid(), flows=flows, checkins=log).instance()).trip_snaps
    farthest = [(it["row"], it["customer"], it["metres"]) for it in snaps["farthest"][:2]]
    assert snaps["count"] == 4 and farthest == [(2, "ann", 40), (2, "flow-2", 5)]


@pytest.mark.parametrize("warnings", ["one", [1]])
def test_warnings_are_a_list_of_texts(warnings):
    with pytest.raises(mo.InputError, match="warnings"):
        mo.Instance(values=[{"site": "a", "customer": "u", "value": 1}], warnings=warnings)
