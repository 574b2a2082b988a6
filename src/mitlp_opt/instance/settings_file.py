"""A file of model settings that is kept apart from any instance."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from mitlp_opt.errors import InputError
from mitlp_opt.instance.checks import check_keys, check_text
from mitlp_opt.instance.parameters import read_settings
from mitlp_opt.io.document import read_document

SETTINGS_FORMAT = 1


class _HasDocument(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


SettingsSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | _HasDocument


def read_settings_file(source: SettingsSource) -> tuple[str, dict[str, Any], str | None]:
    """What to call it in messages, its `model` and its `category`. Other keys are only notes."""
    label, document = "settings", source
    if isinstance(source, str | os.PathLike):
        label, document = str(source), read_document(Path(os.path.expanduser(source)))  # noqa: PTH111
    elif hasattr(source, "to_dict"):
        document = source.to_dict()
    content = check_keys(document, label)
    if "settings_format" not in content or "model" not in content:
        raise InputError(
            f"{label} is not a settings file, as `learn --out FILE.json` writes. It needs "
            f'"settings_format": {SETTINGS_FORMAT} and a "model".'
        )
    version, category = content["settings_format"], content.get("category")
    if version != SETTINGS_FORMAT or isinstance(version, bool):
        raise InputError(
            f"{label}: settings_format is {version!r}, and this version reads only "
            f"{SETTINGS_FORMAT}."
        )
    try:
        read_settings(content["model"])
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    if category is not None:
        check_text(category, f"{label}: category")
    return label, dict(content["model"]), category
