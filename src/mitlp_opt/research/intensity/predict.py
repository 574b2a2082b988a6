"""`predict`, and what it returns."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Unpack

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.checks import check_number, check_whole_number
from mitlp_opt.core.control import Stopped
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, impersonal_warnings, shared_warnings
from mitlp_opt.core.names import counted, marked
from mitlp_opt.instance.query import merge_query
from mitlp_opt.instance.settings import Category, name_key
from mitlp_opt.planning.keywords import run_from, with_keywords
from mitlp_opt.planning.load import Source, as_instance
from mitlp_opt.problem.run import SearchKeywords
from mitlp_opt.research.intensity.choice import Choice, Chooser
from mitlp_opt.research.intensity.features import SQUARE, Features, features_of
from mitlp_opt.research.intensity.fit import Intensity, fit_intensity
from mitlp_opt.research.intensity.held_out import FEWEST_FACILITIES, held_out
from mitlp_opt.research.learning import defaults
from mitlp_opt.research.learning.folds import members
from mitlp_opt.research.learning.search import category_named, open_candidates, unused_constraints
from mitlp_opt.research.learning.survey import Survey, SurveyReader
from mitlp_opt.results.formats import crs_of, require_format
from mitlp_opt.results.own_columns import own_columns
from mitlp_opt.results.privacy import least_people
from mitlp_opt.results.shapes import site_shapes, write_geojson
from mitlp_opt.results.tabulated import Row, Sheet, Tabulated

if TYPE_CHECKING:
    import pandas as pd

EFFECTS_MEANING = (
    "Each effect is that of doubling one feature with the others held equal, and has a 95% "
    "interval. They describe where facilities stand, not what makes them open."
)
_NORMAL_95 = 1.959964


@dataclass(frozen=True, eq=False, kw_only=True)
class Forecast(Tabulated):
    """The likeliest next sites. The chances are those that hidden facilities bore out.

    They are None where the facilities are too few to tell.

    Attributes:
        chance: That the next facility opens within `radius` of one of the sites.
        chance_low: The lower end of its 95% interval.
        chance_high: The upper end.
        hidden: How many facilities were hidden and forecast.
        by_date: Whether those were the newer ones.
        density_chance: The chance of sites that are simply where facilities stand thickest.
        beats_density: Whether the forecast beats those.
        bound: By the fit, no k candidates have a greater chance.
        radius: The metres within which a site covers.
        facilities: How many the intensity was fitted to.
    """

    EXTENSIONS: ClassVar[tuple[str, ...]] = (".json", ".csv", ".geojson", ".png")

    description: str
    category: str
    k: int
    radius: float
    facilities: int
    chance: float | None
    chance_low: float | None
    chance_high: float | None
    hidden: int
    by_date: bool
    density_chance: float | None
    beats_density: bool | None
    bound: float | None
    gap: float
    _survey: Survey = field(repr=False)
    _squares: Floats = field(repr=False)
    _shares: Floats = field(repr=False)

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each site, with the `chance` that it adds to those above it."""
        return self._frame("sites")

    @property
    def effects(self) -> "pd.DataFrame":
        """A row for each feature, the surest first."""
        return self._frame("effects")

    @property
    def headline(self) -> str:
        """The forecast, in words."""
        fit = (
            f"By the fit to {counted(self.facilities, 'facility')}, these are the likeliest sites."
        )
        if self.chance is None:
            return f"{fit} How often such a forecast comes true is not known."
        hidden = "the newer ones were hidden" if self.by_date else "facilities were hidden in turn"
        plain = "did worse" if self.beats_density else "did about as well, or better"
        return (
            f"{fit} When {hidden}, {self.chance:.1%} of them ({self.chance_low:.1%} to "
            f"{self.chance_high:.1%}) lay within {self.radius:g} m of a forecast site. "
            f"A plain density {plain}: {self.density_chance:.1%}."
        )

    def _draw(self, path: Path, table: str, personal: bool) -> None:
        data = self._survey.data
        require_format(str(path), path.suffix.lower(), crs_of(data), True, "sites")
        if table != "sites":
            raise InputError(f"Cannot write {path}: {table} have no place on a map. Use .csv.")
        if path.suffix.lower() == ".png":
            from mitlp_opt.research.intensity.picture import Drawn, write_map  # slow to import

            least = least_people(data, personal)
            ids, name = (
                tuple(it["id"] for it in self.rows("sites")),
                marked(self.instance, self.synthetic),
            )
            drawn = Drawn(ids, self.category, name, self.headline, self.description)
            write_map(drawn, self._survey, self._squares, self._shares, least, path)
            return
        rows = self._labelled(table).rows
        position = {axis: np.array([row[axis] for row in rows]) for axis in data.sites.position}
        facts = self._facts() | ({} if personal else {"warnings": shared_warnings(self.warnings)})
        write_geojson(path, facts, rows, site_shapes(position, str(crs_of(data)), True))

    def _shown(self) -> Iterator[str | Sheet]:
        yield self.headline
        yield self._sheets["sites"]
        yield EFFECTS_MEANING
        yield self._sheets["effects"]._replace(columns=("words",))


@with_keywords(gap=defaults.COVERAGE_GAP)
def predict(
    instance: Source,
    k: int | None = None,
    *,
    category: str | None = None,
    radius: float = defaults.HIT_RADIUS,
    **keywords: Unpack[SearchKeywords],
) -> Forecast:
    """Fit an intensity to the category's facilities, and choose the k likeliest next sites.

    Together they cover the most intensity. `gap`, `time_limit` and `stop` end that choice with its
    best sites so far.

    Args:
        k: The number of sites. The default is the query's, or 20.
        radius: A site covers the intensity within so many metres, in a straight line.

    Returns:
        The sites, and the effect of each feature.

    Raises:
        InputError: The input is invalid, or has nothing that tells one place from another.
    """
    run = run_from(keywords)
    radius = check_number(radius, "radius", least=SQUARE)
    instance = as_instance(instance, run)
    reader, data = SurveyReader(instance), instance.data
    k = None if k is None else check_whole_number(k, "k", 1)
    size, most = merge_query(data.query, k=k).k or defaults.K, open_candidates(data)
    if size > most:
        raise InputError(f"k is {size:,}, but the number of candidates that may open is {most:,}")
    with run.control() as control:
        control.report("computing features")
        survey = _survey(reader)
        kind = _category(survey, category)
        try:
            features = features_of(survey, kind, control)
        except Stopped:
            raise InputError("Stopped before anything was fitted.") from None
        if not features.columns:
            raise InputError(f"{data.name} has nothing that tells one place from another.")
        intensity = fit_intensity(features)
        shares, chooser = intensity.shares(features), Chooser(data, features.squares, radius)
    with run.control(timed=True) as search:
        choice = chooser.choose(shares, size, run.options, search)
    trial = None
    if features.facilities >= FEWEST_FACILITIES:
        # A part of the data may have nothing left to learn from.
        with run.control() as checking, suppress(Stopped, KeyboardInterrupt, InputError):
            trial = held_out(survey, kind, size, radius, run.options.seed, checking)
    chance = float(trial.hits.mean()) if trial else None
    low, high = trial.interval if trial else (None, None)
    scale = math.nan if chance is None else chance / (float(choice.gains.sum()) or 1.0)
    warnings = [*impersonal_warnings(data.warnings), *unused_constraints(data, ("min_spacing",))]
    if reader.leaks and len(survey.trip_places):
        warnings.append(
            Finding(
                "untied_trips",
                "Some trips or check-ins are tied to no facility. Any that a facility drew "
                "itself make their effects look stronger. The columns from_facility, to_facility "
                "and facility tie them.",
                "Some trips may have been drawn by the facilities themselves, which makes their "
                "effects look stronger.",
            )
        )
    return Forecast(
        instance=data.name,
        synthetic=data.synthetic,
        seconds=control.seconds,
        warnings=(*warnings, *_doubts(survey, kind, features, choice)),
        description=data.description,
        category=kind.name,
        k=size,
        radius=radius,
        facilities=features.facilities,
        chance=chance,
        chance_low=low,
        chance_high=high,
        hidden=len(trial.hits) if trial else 0,
        by_date=bool(trial and trial.by_date),
        density_chance=float(trial.density_hits.mean()) if trial else None,
        beats_density=trial.is_ahead if trial else None,
        bound=choice.bound * scale if trial else None,
        gap=choice.gap,
        _sheets={"sites": _sites(survey, choice, scale), "effects": _effects(features, intensity)},
        _survey=survey,
        _squares=features.squares,
        _shares=shares,
    )


def _survey(reader: SurveyReader) -> Survey:
    """Opening dates make the check of a forecast stricter, but it can do without them."""
    if reader.has_dates:
        with suppress(InputError):
            return reader.read(with_dates=True)
    return reader.read(with_dates=False)


def _category(survey: Survey, name: str | None) -> Category:
    """One that only the facilities name will do, since no capacity or stay is needed."""
    data, keys = survey.data, survey.city.category_keys
    name = merge_query(data.query, category=name).category
    kinds = np.unique(survey.places.category)
    if name is None and len(kinds) == 1:
        name = keys[kinds[0]]
    if name is not None and name_key(name) in keys:
        return data.categories.get(name_key(name), Category(name))
    return category_named(data, name)


def _sites(survey: Survey, choice: Choice, scale: float) -> Sheet:
    sites, own = survey.data.sites.take(choice.sites), own_columns(survey.data.sites, choice.sites)
    labels = {name: own[name] for name in ("name", "street") if name in own}
    chance = np.full(len(sites.ids), None) if math.isnan(scale) else choice.gains * scale
    return Sheet.of(id=sites.ids, **labels, **sites.position, chance=chance)


def _effects(features: Features, intensity: Intensity) -> Sheet:
    def sureness(row: Row) -> float:
        return -abs(intensity.coefficients[row["feature"]] / intensity.errors[row["feature"]])

    rows: list[Row] = []
    for group, name, _ in features.columns:
        spread = _NORMAL_95 * intensity.errors[name]
        factor, low, high = (
            2 ** (intensity.coefficients[name] + it) for it in (0, -spread, spread)
        )
        span = f"({low - 1:+.0%} to {high - 1:+.0%})"
        change = f"{abs(factor - 1):.0%} {'more' if factor > 1 else 'less'} likely"
        verdict = f"makes a facility {change}" if low > 1 or high < 1 else "has no clear effect"
        figures = {"factor": factor, "low": low, "high": high}
        words = f"Twice the {name} {verdict} {span}."
        rows.append({"feature": name, "group": group, **figures, "words": words})
    return Sheet(list(rows[0]), sorted(rows, key=sureness))


def _doubts(
    survey: Survey, kind: Category, features: Features, choice: Choice
) -> Iterator[Finding]:
    if far := int(members(survey, kind).sum()) - features.facilities:
        which = counted(far, "facility")
        yield Finding(
            "fit_leaves_out",
            "The fit leaves out {which} far from any node of the roads.",
            which=which,
        )
    if features.facilities < FEWEST_FACILITIES:
        which = counted(features.facilities, "facility")
        yield Finding(
            "fit_on_few", "The fit rests on only {which}, so it says little.", which=which
        )
    if idle := int((choice.gains == 0).sum()):
        yield Finding(
            "nothing_to_cover",
            "Nothing is left to cover for {sites}, whose place is arbitrary.",
            sites=counted(idle, "site"),
        )
