"""The commands. Each checks its targets, loads, makes one library call and prints."""

from collections.abc import Mapping
from dataclasses import asdict, fields

import mitlp_opt as mo
from mitlp_opt.cli.session import Session
from mitlp_opt.cli.targets import check_targets
from mitlp_opt.cli.text import labelled, printable, table
from mitlp_opt.cli.views import comparison_text
from mitlp_opt.core.defaults import METHODS
from mitlp_opt.problem.run import checked_method, checked_switches
from mitlp_opt.problem.switches import CHOICES
from mitlp_opt.sources.generator.presets import PRESETS, Preset
from mitlp_opt.tables.write import checked_extension


def solve(session: Session) -> int:
    arguments = session.arguments
    method = checked_method(arguments.method)
    checked_switches([method], **session.given(CHOICES))
    session.check_output([arguments.instance])
    instance = session.load(arguments.instance)
    stop = session.interrupts.keep_plan()
    return session.deliver(mo.solve(instance, method=method, stop=stop, **session.options()))


def score(session: Session) -> int:
    arguments = session.arguments
    session.check_output([arguments.instance])
    instance = session.load(arguments.instance)
    stop = session.interrupts.keep_plan()
    return session.deliver(mo.score(instance, arguments.sites, stop=stop, **session.options()))


def gap(session: Session) -> int:
    arguments = session.arguments
    methods = [checked_method(method) for method in arguments.methods or METHODS]
    checked_switches(methods, **session.given(CHOICES))
    session.check_output(arguments.instances)
    # All are loaded first, so that a fault in the last does not throw away hours of solving.
    instances = [session.load(path) for path in arguments.instances]
    stop = session.interrupts.keep_plan()
    comparison = mo.gap(instances, methods=arguments.methods, stop=stop, **session.options())
    session.warn(comparison.warnings)
    try:
        for path in arguments.out:
            comparison.write(path)
    finally:
        session.answer(comparison.to_dict, lambda: comparison_text(comparison))
    return 0 if any(row.objective is not None for row in comparison.records) else 1


def export(session: Session) -> int:
    from mitlp_opt.methods.mip.export import EXTENSIONS, ids_path

    source, target = session.arguments.instance, session.arguments.out
    checked_extension(target, EXTENSIONS)
    check_targets([target, ids_path(target)], [source])
    instance = session.load(source)
    ids = mo.export(instance, target, **session.options())
    session.warn(instance.data.warnings)
    name = labelled(instance.data.name, instance.data.synthetic)
    session.answer(dict, lambda: printable(f"Wrote {name} to {target}, and its ids to {ids}"))
    return 0


def generate(session: Session) -> int:
    from mitlp_opt.sources.generator.city import check_folder

    arguments = session.arguments
    if arguments.list:
        presets = [{"name": name, **asdict(preset)} for name, preset in PRESETS.items()]
        session.answer(lambda: {"presets": presets}, lambda: _sizes_text(PRESETS))
        return 0
    check_folder(arguments.out)
    changes = session.given(field.name for field in fields(Preset))
    progress = session.console.on_progress
    city = mo.generate(arguments.preset, seed=arguments.seed, progress=progress, **changes)
    path = city.write(arguments.out)
    facts = {"path": str(path), "synthetic": True, "preset": arguments.preset}
    session.answer(
        lambda: {**facts, "seed": arguments.seed, **asdict(city.preset)},
        lambda: f"{_sizes_text({arguments.preset: city.preset})}\n\nWrote {printable(str(path))}",
    )
    return 0


def _sizes_text(presets: Mapping[str, Preset]) -> str:
    counts = ["nodes", "roads", "customers", "friendships", "checkins"]
    rows = [
        [
            name,
            *(f"{getattr(preset, count):,}" for count in counts),
            f"{preset.sites or preset.nodes:,}",
            f"{preset.capacity:,}" if preset.capacity else f"as {preset.category}",
            f"{preset.k:,}",
        ]
        for name, preset in presets.items()
    ]
    return table(["synthetic city", *counts, "sites", "capacity", "k"], rows, {"synthetic city"})
