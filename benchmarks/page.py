"""Rewrites a suite's section of the benchmarks page."""

from pathlib import Path


def provenance(records: list[dict]) -> str:
    def distinct(key: str) -> list[str]:
        return sorted({record["provenance"][key] for record in records})

    return (
        f"Measured on {'; '.join(distinct('machine'))}; {', '.join(distinct('date'))}; "
        f"at {', '.join(distinct('commit'))}."
    )


def rewrite(page: Path, suite: str, body: str) -> None:
    opening, closing = f"<!-- {suite}:start -->", f"<!-- {suite}:end -->"
    before, _, rest = page.read_text().partition(opening)
    _, is_marked, after = rest.partition(closing)
    if not is_marked:
        raise ValueError(f"{page} has no section between {opening} and {closing}")
    draft = page.with_suffix(".draft")
    draft.write_text(f"{before}{opening}\n\n{body}\n\n{closing}{after}")
    draft.replace(page)
