"""Finding and running the `mitlp-opt` command, which has a Python and a GDAL of its own."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException

SETTING, SETTING_LABEL = "MITLP_OPT_COMMAND", "Path of the mitlp-opt command"
_HOW_TO_INSTALL = f"""\
It is installed apart from QGIS, and is not on PyPI. In a copy of the mitlp-opt repository, with \
Python 3.11 or later, run:
    python3 -m venv .venv
    .venv/bin/pip install ".[geo]"
Then give the full path of .venv/bin/mitlp-opt under Settings > Options > Processing > Providers \
> mitlp-opt > {SETTING_LABEL}.
On Windows, write py for python3, .venv\\Scripts for .venv/bin, and mitlp-opt.exe."""
# QGIS points these at its own libraries and their data.
_OF_QGIS = (
    *("PYTHON", "__PYVENV", "PROJ_", "GDAL_", "OGR_", "CPL_", "GEOTIFF_", "QT", "QGIS_"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_"),
)
_ABORTED, _ERROR = 130, "mitlp-opt: error: "
_CARRIED = "only passes on to results"  # no cause for alarm, where the dialog chose the fields


def find_command():
    given = (ProcessingConfig.getSetting(SETTING) or "").strip(' "')
    if found := shutil.which(Path(given or "mitlp-opt").expanduser()):
        return str(Path(found).absolute())
    where = f"at {given}" if given else "on the PATH"
    raise QgsProcessingException(f"There is no mitlp-opt command {where}. {_HOW_TO_INSTALL}")


def split_flags(line):
    """As a shell does, except that the backslashes of a Windows path stay."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        return list(words)
    except ValueError as error:
        raise QgsProcessingException(f"A quotation mark is not closed in: {line}") from error


def run(words, folder, home, feedback, seconds):
    """Run it in `home`, with the log and the stop in `folder`. The bar fills over `seconds`."""
    stop, out, log = folder / "stop", folder / "out.txt", folder / "log.txt"
    words = [*map(str, words), f"--stop-file={stop}"]
    feedback.pushCommandInfo(shlex.join(words))
    environment = {name: it for name, it in os.environ.items() if not name.startswith(_OF_QGIS)}
    with out.open("wb") as stdout, log.open("wb") as stderr:
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=home,
                env=environment | {"PYTHONIOENCODING": "utf-8"},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise QgsProcessingException(f"Cannot run {words[0]}: {error}") from error
    started, seen = time.monotonic(), 0
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        feedback.setProgress(min(99, 100 * (time.monotonic() - started) / seconds))
        if feedback.isCanceled():
            stop.touch()
        lines = _text(log).split("\n")[:-1]
        for line in lines[seen:]:
            if line.startswith("["):
                feedback.setProgressText(line)
            elif _CARRIED in line:
                feedback.pushInfo(line.removeprefix("warning: "))
            elif line.startswith("warning: "):
                feedback.pushWarning(line.removeprefix("warning: "))
            elif not line.startswith(_ERROR):
                feedback.pushInfo(line)
        seen = len(lines)
    if process.returncode == _ABORTED:
        raise QgsProcessingException("Cancelled before there was a plan.")
    if process.returncode:  # without a plan, the reason is part of the answer
        reason = _text(log).partition(_ERROR)[2] or _text(out)
        raise QgsProcessingException(reason or f"It ended with status {process.returncode}.")
    feedback.pushConsoleInfo(_text(out).partition("\nWrote ")[0])  # an import's files are not kept


def _text(path):
    return path.read_text(encoding="utf-8", errors="replace")
