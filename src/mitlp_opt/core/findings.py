"""Warnings and reasons as records, which know what may be passed round.

A finding is made by the code that finds it, with both of its wordings. Plain text, such as a
warning that an instance file holds, may name anybody, so it is never passed round.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from mitlp_opt.core.names import counted

UNSAID = ""  # the shared wording of a finding that would tell a reader nothing
STRAIGHT_LINES = "straight_lines"  # the code by which any answer knows how travel was measured
STRAIGHT_LABEL = {"measured_in": "straight lines"}  # for a table that leaves such an answer
IN_STRAIGHT_LINES = "Travel is measured in straight lines"  # how that warning begins
_TEXT = "text"


class Finding(str):
    """To a program it is text: `wording`, filled in with all of its fields.

    `shared` is the wording for a reader who has never seen the program, if that must differ. Only
    public fields can fill it. Whatever comes from the user's files is private, but for counts and
    the names of sites and categories. A field may be another finding.
    """

    code: str
    public: Mapping[str, Any]
    private: Mapping[str, Any]
    shared: str

    def __new__(
        cls,
        code: str,
        wording: str,
        shared: str | None = None,
        /,
        *,
        private: Mapping[str, Any] | None = None,
        **public: Any,
    ) -> Self:
        self = super().__new__(cls, wording.format(**public, **(private or {})))
        self.code, self.public, self.private = code, public, private or {}
        parts = {name: it.shared for name, it in public.items() if isinstance(it, Finding)}
        self.shared = (wording if shared is None else shared).format(**public | parts)
        return self

    @classmethod
    def restored(cls, text: str, fields: Mapping[str, Any]) -> Self:
        """From its text and its `vars`, as another process or a prepared file holds them."""
        self = super().__new__(cls, text)
        vars(self).update(fields)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restored, (str(self), vars(self))

    @property
    def is_public(self) -> bool:
        """Whether its full text, too, is built from public fields alone."""
        parts = (it for it in self.public.values() if isinstance(it, Finding))
        return not self.private and all(part.is_public for part in parts)


def as_finding(text: str, shared: str | None = None) -> Finding:
    """Text that a file or a caller gave. Only `shared`, if that came with it, is passed round."""
    if isinstance(text, Finding):
        return text
    code = _TEXT if shared is None else "stored"
    return Finding(code, "{text}", "{said}", said=shared or UNSAID, private={"text": text})


def placed(where: str, finding: Finding) -> Finding:
    """For an answer about several instances or runs."""
    if not finding.shared:  # the place alone would say nothing
        return Finding("placed_unsaid", "{where}: {it}", UNSAID, where=where, it=finding)
    return Finding("placed", "{where}: {it}", where=where, it=finding)


def left_out(
    label: str, number: int, noun: str, why: str, names: str = "", people: str = ""
) -> Finding:
    """`why` follows the noun, in the program's own words, as in "3 trips with no road"."""
    return Finding(
        "left_out",
        "{label}: left out {rows} {why}{names}{people}.",
        "The data leaves out {rows} {why}{people}.",
        rows=counted(number, noun),
        why=why,
        people=people,
        private={"label": label, "names": names and f": {names}"},
    )


def shared_warnings(warnings: Iterable[str]) -> list[str]:
    """For a report: in plain words, with a count of those that cannot be shown."""
    listed = [*map(as_finding, warnings)]
    lines = [it.shared for it in listed if it.shared]
    if unsaid := sum(it.code == _TEXT for it in listed):
        lines.append(
            f"Whoever made this plan was also given {counted(unsaid, 'technical warning')}. "
            "Ask them whether it matters here."
        )
    return list(dict.fromkeys(lines))


def shared_reason(reason: str) -> str:
    return as_finding(reason).shared or "a technical one, which is not shown"


def impersonal(warning: str) -> Finding | None:
    """For a programmer: in full if it has no private field. None if nothing may be shown."""
    if (found := as_finding(warning)).is_public:
        return found
    return Finding(found.code, "{said}", said=found.shared) if found.shared else None


def impersonal_warnings(warnings: Sequence[str]) -> list[Finding]:
    """An instance's warnings, for files that hold no customers and so get passed round."""
    shown = [*filter(None, map(impersonal, warnings))]
    if shown == list(warnings):
        return shown
    pointer = Finding(
        "more_in_check",
        "`check` gives the instance's warnings in full, with the rows and names.",
        UNSAID,
    )
    return [*shown, pointer]
