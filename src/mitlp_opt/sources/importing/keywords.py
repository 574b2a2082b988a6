"""The fields of `ImportOptions` as keywords, for type checkers, which cannot derive them."""

from mitlp_opt.core.defaults import LengthUnit, Measure
from mitlp_opt.instance.query import GoalKeywords
from mitlp_opt.sources.importing import choices


class ImportKeywords(GoalKeywords, total=False):
    """None stands for the default."""

    travel: choices.Travel | None
    speed: float | None
    measure: Measure | None
    length_unit: LengthUnit | None
    directed: bool | None
    gaps: choices.Gaps | None
    max_snap: float | None
    clip: bool | None
    period: str | None
    timezone: str | None
    plain_times: choices.PlainTimes | None
    lines: choices.Lines | None
    date_order: choices.DateOrder | None
    gps_error: float | None
    stop_minutes: float | None
    stop_radius: float | None
    max_silence: float | None
    checkin_hours: float | None
    name: str | None
    category: str | None
    k: int | None
    share: float | None
    budget: float | None
    total_bays: int | None
    days: int | None
    outbound: bool | None
    window: float | None
    capacity: int | None
    min_load: int | None
    bays: int | None
    min_bays: int | None
    max_bays: int | None
    bay_cost: float | None
    open: str | None
    hours: float | None
    stay: float | None
    stay_sd: float | None
