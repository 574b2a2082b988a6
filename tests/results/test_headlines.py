"""The first thing that each output says is true, and agrees with its own tables."""

import base64
import csv
import html
import io
import json
import re
import threading
from dataclasses import replace

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.cli.plan_text import result_text
from mitlp_opt.cli.what_if_text import what_if_title
from mitlp_opt.core.figures import Figure, as_much, percent
from mitlp_opt.problem.goal import Goal
from mitlp_opt.results.occupancy import WITHHELD, day_of
from mitlp_opt.results.privacy import withheld_sites
from mitlp_opt.results.report.profiles import make_profiles, peak_text
from tests.results.towns import EAST, FIG1, NORTH, UTM, high_street, with_bays
from tests.support.bay_towns import random_tables, town


def page_of(result, tmp_path, **options):
    result.write(tmp_path / "a.html", **options)
    return (tmp_path / "a.html").read_text("utf-8")


def lines_of(markup):
    return [html.unescape(it) for it in re.split(r"<[^>]*>", markup.split("<body>")[-1]) if it]


def first_lines(result, tmp_path):
    shown = lines_of(page_of(result, tmp_path))[0], lines_of(result._repr_html_())[0]
    return {result_text(result).split("\n")[0], *shown, result.to_figure().texts[1].get_text()}


@pytest.mark.parametrize(
    ("query", "bound", "gap", "doubt"),
    [
        ({"goal": "coverage", "within": 400, "k": 1}, 160, 0.75, "gain four times as much"),
        ({"goal": "coverage", "within": 400, "k": 1}, 70.3, 0.3 / 30.3, "gain 1% more"),
        ({"goal": "coverage", "within": 400, "k": 1}, None, None, "be far better"),
        ({"goal": "center", "k": 1}, 1200, 0.2, "cut the worst travel by 20%"),
        ({"goal": "fewest", "within": 1500}, 0, 1.0, "need 1 site fewer"),
    ],
)
def test_every_first_line_says_that_time_ran_out(tmp_path, query, bound, gap, doubt):
    proved = mo.solve(high_street(query=query))
    assert proved.cut_short is None and "ran out" not in page_of(proved, tmp_path)
    result = replace(proved, status="feasible", cut_short="time_limit", bound=bound, gap=gap)
    words = f"search ran out of time; another plan might {doubt}."
    assert first_lines(result, tmp_path) == {f"The {words}"}
    assert result.headline == f"is unproved: the {words} It {proved.headline}"
    page = page_of(result, tmp_path)
    assert 'id="verdict" class="unproved"' in page and "Proved" not in page


def test_a_real_run_records_what_cut_it_short():
    city = mo.Instance.from_travel(np.random.default_rng(0).random((150, 300)))
    stop = threading.Event()

    def once_there_is_a_plan(progress):
        if progress.objective is not None:
            stop.set()

    result = mo.solve(city, 15, goal="median", stop=stop, progress=once_there_is_a_plan)
    assert (result.status, result.to_dict()["cut_short"]) == ("feasible", "stop")
    assert result_text(result).startswith("The search was stopped; another plan might")
    late = mo.solve(city, 15, goal="median", time_limit=0)
    assert late.cut_short == "time_limit"
    assert result_text(late).startswith("The search ran out of time")
    assert mo.solve(city, 15, goal="median", gap=0.9).cut_short is None
    curve = mo.curve(city, [14, 15], goal="median", time_limit=0)
    for first in (what_if_title(curve), lines_of(curve._repr_html_())[0]):
        assert first.startswith("The search ran out of time")
    assert mo.curve(high_street(), [1, 2]).cut_short is None


def test_a_weighted_figure_is_a_score_and_people_are_people(tmp_path):
    # The school brings 30 people nearer, from 1,500 m to 0, and 7 more within reach.
    result = mo.solve(high_street(), within=2000, decay="linear")
    assert (result.served_before, result.served, result.gain) == (70, 77, 24.25)
    assert result.existing["served_before"].tolist() == [70]
    assert result.headline == (
        "gains 7 people within 2,000 metres, and raises the nearness score by 24.2"
    )
    curve = mo.curve(high_street(), [1], within=2000, decay="linear")
    told = mo.explain(high_street(), "3", within=2000, decay="linear")
    texts = result_text(result), page_of(result, tmp_path), told._repr_html_(), repr(result)
    assert not re.findall(r"\d\.\d+ (?:weighted )?people", " ".join(texts))
    assert result.unit == curve.unit == "points of score"
    assert "People served</dt><dd>70 \N{RIGHTWARDS ARROW} 77" in texts[1]


@pytest.mark.parametrize("seed", range(8))
def test_first_come_today_is_that_of_a_plan_that_adds_nothing(seed):
    category, tables = random_tables(seed, points=seed % 2)
    old = {"id": ["A", "z"], "node": [0, 10], "ports": [1, 2], "category": "Charging"}
    tables["sites"]["cost"] = 1
    city = town(category, **tables | {"facilities": old | {"max_bays": [3, 3]}})
    query = {"goal": "coverage", "within": 1000, "method": "local-search", "days": 2}
    result, nothing = mo.solve(city, 2, **query), mo.solve(city, budget=0.1, **query)
    assert nothing.added_bays == 0 and result.first_come_before == nothing.first_come
    today, alone = (it.existing.set_index("id").sort_index() for it in (result, nothing))
    assert today["first_come_before"].tolist() == alone["first_come"].tolist()
    assert result.served_before == result.before == pytest.approx(today["served_before"].sum())


def test_bays_lead_with_first_come_and_say_what_it_assumes(tmp_path):
    # Of 40 at the clinic, 20 go on to the depot. The school's 30 have nowhere else in reach.
    result = mo.solve(with_bays(), 2, within=600)
    figures = json.loads(json.dumps(result.to_dict()))
    names = "first_come_before", "first_come", "first_choice_full"
    assert [figures[name] for name in names] == [20, 60, 30]
    assert result.headline == (
        "gains 40 people first come, first served (60 of 77, against 20 today); "
        "at best (60, against 20) it gains 40 people within 600 metres"
    )
    for text in (" ".join(result_text(result).split()), page_of(result, tmp_path)):
        assert "know where a bay will be free" in text and "nobody directs" not in text
        assert re.search(r"irst choice full( |</dt><dd>)30", text)


def test_a_gap_is_rounded_up_everywhere(fig1, capsys):
    gaps = 0.005416, 0.01, 0.7501, 1.2301e-5, 1e-7, 0.0, 1.501
    assert [*map(percent, gaps)] == ["0.55%", "1%", "75.01%", "0.0013%", "<0.0001%", "0%", "151%"]
    assert [*map(as_much, (1.0421, 2, 4.04))] == ["4.3% more", "twice as much", "4.1 times as much"]
    result = mo.score(fig1, ["l1", "l2", "l4"])
    main(["score", str(FIG1), "--sites", "l1,l2,l4"])
    for text in (capsys.readouterr().out, repr(result), result._repr_html_()):
        assert "0.55%" in text


def test_a_new_goal_is_worded_by_its_class_alone(tmp_path):
    class Fuel(Goal):
        name, aim, noun, unit = "fuel", "To burn the least.", "the fuel", "litres"

        def headline(self, plan):
            return f"burns {self.amount(f'{plan.objective:,.0f}', plan.days)}"

        def figures(self, plan):
            return [Figure(None, "Fuel burnt", plan.objective, before=plan.before)]

    result = mo.solve(high_street(query={"goal": "median", "k": 1}))
    result = replace(result, _goal=Fuel(), status="feasible", cut_short="stop", gap=0.5, bound=5250)
    page, text = page_of(result, tmp_path), result_text(result)
    for output in (page, text, result._repr_html_()):
        assert "might cut the fuel by 50%" in output and "This plan burns 10,500 litres." in output
    assert "Fuel burnt</dt><dd>66,000 \N{RIGHTWARDS ARROW} 10,500" in page and Fuel.aim in page
    assert re.search("gain +55,500 litres", text)


def days_of(result, personal=False):
    profiles = make_profiles(result._summary(personal), result._scene)
    return {it.site["id"]: it.day for it in profiles}


def test_a_quiet_sites_day_is_true_or_withheld():
    city = with_bays([(3, 2, f"{hour}:10") for hour in range(8, 18)], bays=2)
    result = mo.solve(city)
    day, true = days_of(result)["3"], days_of(result, personal=True)["3"]
    assert set(day.curve) == {WITHHELD} and set(true.curve) == {0, 2}
    assert peak_text(day) == "2; full for about 5 hours a day"


def test_a_site_that_is_full_nearly_all_day_says_for_how_long():
    times = [f"{half // 2}:{half % 2 * 30:02}" for half in range(48) if half // 2 != 5]
    result = mo.solve(with_bays([(3, 8, time) for time in times], bays=8))
    day = days_of(result)["3"]
    assert peak_text(day) == "8; full for about 23 hours a day"
    assert day.curve.tolist() == [8] * 5 + [WITHHELD] + [8] * 18
    unlimited = day_of(result._scene, np.arange(len(times)), 5)
    assert peak_text(unlimited) == "8, at 06:00\N{EN DASH}05:00"


def test_a_chart_reaches_its_peak_or_is_withheld(fig1):
    for personal, top in ((False, WITHHELD), (True, 3)):
        day = days_of(mo.solve(fig1), personal)["l2"]
        assert (day.peak, day.curve.max()) == (3, top)


@pytest.mark.parametrize("query", [{"goal": "median"}, {"goal": "coverage", "serve_all": True}])
def test_the_cell_of_a_what_if_with_no_plan_names_nobody(query):
    city, query = high_street(query=None), query | {"within": 400}
    answers = [
        mo.curve(city, [1, 2], **query),
        mo.explain(city, "3", 1, **query),
        mo.alternatives(city, 1, **query),
        mo.explain(high_street([(0, 9, "8:00"), (3, 1, "9:00")], query=None), "3", 1, **query),
    ]
    for answer in answers:
        assert "person-" in re.sub("person-metres", "", json.dumps(answer.to_dict()))
        assert not re.findall(r"person-\d", answer._repr_html_())
    assert "No plan can do without it" in answers[-1]._repr_html_()
    assert "mean travel of 0" not in answers[-1]._repr_html_().partition("Site 3")[2]


@pytest.mark.parametrize(
    ("served", "new", "withheld"),
    [
        ([9, 1, 7, 0], 4, [False, True, True, False]),
        ([9, 1, 7, 0], 2, [True, True, False, False]),
        ([9, 2, 3], 3, [False, True, True]),
        ([9, 5, 0], 1, [False, False, False]),
        ([9, 1], 1, [True, True]),
    ],
)
def test_the_withheld_sites_have_five_people_together(served, new, withheld):
    assert withheld_sites(served, new, 5) == withheld and not any(withheld_sites(served, new, 1))


@pytest.mark.parametrize(
    "query",
    [
        {"goal": "median"},
        {"goal": "coverage", "within": 5000},
        {"goal": "coverage", "within": 5000, "decay": "linear"},
    ],
)
def test_no_sum_gives_away_one_persons_travel(tmp_path, query):
    """Two towns have the same totals, and differ in the travel of the one whom `a` serves."""

    def shown(alone, others, personal=False):
        sites = [
            {"id": name, "x": EAST + 9000 * at, "y": NORTH, "existing": name == "c"}
            for at, name in enumerate("abc")
        ]
        pairs = zip("abc", "uvw", (alone, others, 625), strict=True)
        city = mo.Instance(
            travel=[{"site": site, "customer": who, "travel": far} for site, who, far in pairs],
            customers=[{"id": who, "count": n} for who, n in zip("uvw", (1, 8, 20), strict=True)],
            sites=sites,
            crs=UTM,
        )
        result = replace(mo.solve(city, 2, **query), seconds=0)
        outputs = [page_of(result, tmp_path, personal=personal), result._repr_html_()]
        for table in ("sites", "existing"):
            result.write(tmp_path / "a.geojson", table, personal=personal)
            outputs.append((tmp_path / "a.geojson").read_text())
        return outputs

    first, second = shown(3750, 156.25), shown(2500, 312.5)
    assert first == second
    assert shown(3750, 156.25, personal=True)[2] != shown(2500, 312.5, personal=True)[2]
    download = base64.b64decode(re.search('text/csv;base64,([^"]+)', first[0])[1])
    rows = csv.DictReader(io.StringIO(download.decode("utf-8-sig")))
    assert sorted(it["mean_travel"] for it in rows) == ["", "", "625.0"]
