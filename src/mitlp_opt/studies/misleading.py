"""Choosing a plan under one model, and scoring it under another."""

from dataclasses import replace

import numpy as np

from mitlp_opt.api.result import Result
from mitlp_opt.city.city import City
from mitlp_opt.errors import InputError
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.instance import Instance
from mitlp_opt.model.build import build_problem, find_sites
from mitlp_opt.model.problem import Assignment, Plan
from mitlp_opt.model.scorer import score_plan
from mitlp_opt.runtime.control import Control
from mitlp_opt.studies.design import Record, Variant


def instance_of(data: InstanceData) -> Instance:
    instance = Instance.__new__(Instance)
    instance.data = data
    return instance


def misled(instance: Instance, variant: Variant) -> Instance:
    """The instance as the variant takes it to be."""
    if variant.assume:
        instance = instance.with_model(**variant.assume)
    if not variant.without:
        return instance
    if not isinstance(instance.data.content, City):
        raise InputError("without: a value instance has no terms to leave out.")
    # The weights no longer sum to 1, on purpose: every other term keeps its size.
    settings = instance.data.settings
    distance, social, timing = settings.utility_weights
    friends, checkins, degree = settings.social_weights
    if "friendship" in variant.without:
        friends = degree = 0.0
    if "checkins" in variant.without:
        checkins = 0.0
    if "timing" in variant.without:
        timing = 0.0
    settings = replace(
        settings,
        utility_weights=(distance, social, timing),
        social_weights=(friends, checkins, degree),
    )
    return instance_of(replace(instance.data, settings=settings))


def rescored(instance: Instance, result: Result) -> Record:
    """The figures of the result's plan, as it stands, under the instance's own model."""
    data, rows = instance.data, result.rows("assignments")
    problem = build_problem(data, data.query, Control(threads=1))
    assignment = Assignment(
        site=find_sites(data.sites.ids, tuple(row["site"] for row in rows), "plan"),
        customer=find_sites(data.customers.ids, tuple(row["customer"] for row in rows), "plan"),
        amount=np.array([row["count"] for row in rows], np.int64),
        value=np.zeros(len(rows)),  # the scorer works out its own
    )
    sites = find_sites(data.sites.ids, tuple(row["id"] for row in result.rows("sites")), "plan")
    score = score_plan(problem, Plan(np.sort(sites), assignment), threads=1)
    return {"objective": score.objective, "popularity": score.popularity}
