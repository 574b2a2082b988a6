"""Resamples of a plan's demand."""

import mitlp_opt as mo

_FIGURES = ("solved", "mean_share_lost", "mean_share_lost_at_most")


def resample(log, path, **options):
    answer = mo.stability(path, threads=log.threads, **options)
    verdicts = answer.sites["verdict"]
    log.note(**{key: getattr(answer, key) for key in _FIGURES})
    log.note(firm=int((verdicts == "firm").sum()), sites=len(verdicts))
    log.note(gap=float(answer.samples["gap"].max()))
