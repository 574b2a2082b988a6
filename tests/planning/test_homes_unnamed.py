"""Where people's homes are the candidates, no what-if passes their ids round."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import mitlp_opt as mo

ASKED = {"goal": "median", "threads": 1}


@pytest.fixture(scope="module")
def homes():
    lon, lat = np.random.default_rng(0).random((2, 60)) / 10
    ids = [f"Person{i}" for i in range(60)]
    return mo.load(pd.DataFrame({"id": ids, "lon": lon + 2, "lat": lat + 45}))


def stored_plans_compared(homes):
    return mo.compare(*(mo.solve(homes, k=k, **ASKED).to_dict() for k in (2, 3)))


ANSWERS = {
    "curve": lambda homes: mo.curve(homes, k=[1, 2], **ASKED),
    "alternatives": lambda homes: mo.alternatives(homes, k=2, **ASKED),
    "explain": lambda homes: mo.explain(homes, ["Person3"], k=2, **ASKED),
    "stability": lambda homes: mo.stability(homes, k=2, samples=4, **ASKED),
    "compare": stored_plans_compared,
}


@pytest.mark.parametrize("call", ANSWERS)
def test_cells_and_pictures_name_nobody_while_the_data_does(homes, call):
    answer = ANSWERS[call](homes)
    assert "Person" in str(answer.to_dict())
    assert "Person" not in answer._repr_html_()
    if hasattr(answer, "to_figure"):
        assert not any("Person" in it.get_text() for it in answer.to_figure().findobj(Text))
