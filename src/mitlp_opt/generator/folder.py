"""Writes a generated city to a folder, replacing nothing but an earlier generated city."""

from mitlp_opt.io.folder import FolderKind

SIGNATURE = "Synthetic city from the mitlp-opt generator"
_TABLES = ("nodes", "roads", "sites", "trips", "friends", "checkins", "facilities")
_FOLDER = FolderKind("a generated city", SIGNATURE, _TABLES)

check_folder = _FOLDER.check
write_folder = _FOLDER.write
