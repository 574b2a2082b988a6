"""Rewrites a suite's section of RESULTS.md."""

from pathlib import Path


def provenance(records: list[dict]) -> str:
    def distinct(key: str) -> list[str]:
        return sorted({record["provenance"][key] for record in records})

    return (
        f"Measured on {'; '.join(distinct('machine'))}; {', '.join(distinct('date'))}; "
        f"at {', '.join(distinct('commit'))}."
    )


def rewrite(page: Path, suite: str, body: str) -> None:
    """A suite that has no section yet gets one at the end."""
    opening, closing = f"<!-- {suite}:start -->", f"<!-- {suite}:end -->"
    text = page.read_text()
    if opening not in text and closing not in text:
        title = suite.replace("-", " ").capitalize()
        text += f"\n## {title}\n\n`python -m benchmarks {suite}`\n\n{opening}{closing}\n"
    before, _, rest = text.partition(opening)
    _, is_marked, after = rest.partition(closing)
    if not is_marked:
        raise ValueError(f"{page} has no section between {opening} and {closing}")
    draft = page.with_suffix(".draft")
    draft.write_text(f"{before}{opening}\n\n{body}\n\n{closing}{after}")
    draft.replace(page)
