import pytest

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few, suggest


def test_a_file_is_replaced_only_at_the_end_with_usual_permissions(tmp_path):
    target = tmp_path / "plan.csv"
    target.write_text("old")
    mode = target.stat().st_mode
    with atomic_path(target) as draft:
        draft.write_text("new")
        assert (draft.suffix, target.read_text()) == (".csv", "old")
    assert (target.read_text(), target.stat().st_mode) == ("new", mode)
    assert list(tmp_path.iterdir()) == [target]


def test_a_failure_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "plan.csv") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["missing/plan.csv", "folder"])
def test_an_unwritable_path_is_bad_input(tmp_path, name):
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match="Cannot write"), atomic_path(tmp_path / name) as draft:
        draft.write_text("new")
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]


def test_suggestions():
    assert suggest("REECH", ["reach", "speed"]) == " Did you mean 'reach'?"
    assert suggest("zoo", ["VCS", "Bar"]) == " Known: 'Bar', 'VCS'."
    assert suggest("n4711x", [f"n{i}" for i in range(9000)]) == " Did you mean 'n4711'?"
    assert suggest("x", []) == ""


def test_long_lists_are_cut_short():
    assert first_few(list("abcdefg")) == "a, b, c, d, e and 2 more"
