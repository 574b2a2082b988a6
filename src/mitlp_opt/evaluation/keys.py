"""What tells a saved job from any other: a digest of everything that it was given."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace

import numpy as np

from mitlp_opt.evaluation.jobs import Job
from mitlp_opt.learning.defaults import BY_DATE
from mitlp_opt.learning.survey import Survey
from mitlp_opt.version import __version__


def job_keys(survey: Survey, jobs: Sequence[Job]) -> list[str]:
    """Dates count only where they are used, since they are read only then."""
    city = _survey_digest(survey)
    dated = digest(city, survey.places.opened)
    return [digest(dated if job.split.protocol == BY_DATE else city, job) for job in jobs]


def _survey_digest(survey: Survey) -> str:
    """Names, notes and the default query play no part."""
    data = survey.data
    sites = data.sites.ids, data.sites.capacity, data.sites.xy, data.query.exclude
    city = replace(survey.city, intake=None)
    places = survey.places._replace(opened=np.empty(0))
    return digest(
        sites, data.customers, data.settings, city, places, survey.log, survey.trip_places
    )


def digest(*parts: object) -> str:
    whole = hashlib.sha256(__version__.encode())
    for chunk in _chunks(parts):
        whole.update(chunk)
    return whole.hexdigest()


def _chunks(part: object) -> Iterator[bytes]:
    if is_dataclass(part):
        part = tuple(getattr(part, field.name) for field in fields(part))
    if isinstance(part, Mapping):
        part = tuple(sorted(part.items()))
    if isinstance(part, tuple):
        yield f"({len(part)}".encode()
        for each in part:
            yield from _chunks(each)
    elif isinstance(part, np.ndarray):
        yield f"[{part.shape}".encode()
        yield ascii(part.tolist()).encode() if part.dtype == object else part.tobytes()
    else:
        yield f"{part!a},".encode()
