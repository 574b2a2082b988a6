"""What MkDocs needs to make a site of pages that are written to be read on a git host."""

import inspect
import posixpath
import re
from pathlib import Path
from typing import get_args

import griffe
from mkdocs.structure.files import File, InclusionLevel

import mitlp_opt
from mitlp_opt.core.docstrings import descriptions

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")  # the path of a relative link
PUBLIC = {name: getattr(mitlp_opt, name) for name in mitlp_opt.__all__ if name != "__version__"}
MOST_USED = ("solve", "load", "import_city", "Result", "Instance", "Query")


def on_files(files, config):
    """Add the README as the home page, and every file outside docs/ that a page links to."""
    due = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    seen = set(due)
    while due:
        path = due.pop()
        if files.get_file_from_path(_address(path)) is None:
            level = InclusionLevel.NOT_IN_NAV
            files.append(
                File.generated(config, _address(path), abs_src_path=str(path), inclusion=level)
            )
        if path.suffix == ".md":
            links = LINK.findall(path.read_text(encoding="utf-8"))
            found = set(filter(None, (_target(path, link) for link in links))) - seen
            seen |= found
            due += found


def on_page_markdown(markdown, page, config, files):
    """Point links at the files' places in the site, and fill in the reference."""

    def moved(link):
        target = _target(Path(page.file.abs_src_path), link[0])
        folder = posixpath.dirname(page.file.src_uri) or "."
        return posixpath.relpath(_address(target), folder) if target else link[0]

    markdown = LINK.sub(moved, markdown)
    if "<details>" in markdown:  # Python-Markdown leaves the tables inside it as text
        markdown = re.sub(r"</?details>|<summary>.*</summary>", "", markdown)
    return markdown.replace("<!-- reference -->", _reference())


def _target(page, link):
    path = (page.parent / link).resolve()
    return path if path.is_file() and path.is_relative_to(ROOT) else None


def _address(path):
    """MkDocs leaves out folders whose names start with a dot."""
    address = path.relative_to(ROOT).as_posix()
    return "index.md" if address == "README.md" else address.removeprefix("docs/").lstrip(".")


def _reference():
    lines, names = [], dict.fromkeys((*MOST_USED, *PUBLIC))
    for title, is_of_kind in ("Calls", inspect.isfunction), ("Classes", inspect.isclass):
        lines += [f"## {title}"]
        lines += [f"::: mitlp_opt.{name}" for name in names if is_of_kind(PUBLIC[name])]
    return "\n\n".join(lines)


class AsHelpShowsIt(griffe.Extension):
    """Shared keywords join signatures and docstrings on import, so the source alone lacks them."""

    def on_package(self, *, pkg, **_):
        for name, public in PUBLIC.items():
            parsed = pkg[name].final_target
            self._complete(parsed, public)
            for member in parsed.members.values() if parsed.is_class else ():
                if member.is_function and member.name[0] != "_":
                    self._complete(member, getattr(public, member.name))

    def _complete(self, parsed, public):
        if parsed.docstring:
            parsed.docstring.value = inspect.getdoc(public)
        function = parsed
        if parsed.is_class:
            function = griffe.Function("__init__")
            parsed.set_member("__init__", function)
            if not descriptions(public):  # an answer, which users do not construct
                return
        function.parameters = griffe.Parameters(
            *(
                griffe.Parameter(
                    it.name,
                    kind=griffe.ParameterKind[it.kind.name.lower()],
                    default=None if it.default is it.empty else repr(it.default),
                    annotation=None if it.annotation is it.empty else _plain(it.annotation),
                )
                for it in inspect.signature(public).parameters.values()
            )
        )


def _plain(annotation):
    """Without the modules' names."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"Union\[[\w.]*Buffer, .*\]", "ArrayLike", text)
    text += " | None" * (type(None) in get_args(annotation) and "None" not in text)
    return re.sub(r"\b(?:[a-z_]+\.)+(?=\w)", "", text)
