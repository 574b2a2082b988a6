"""The plugin from its own zip, in a new profile of a real QGIS. `.ci/run qgis` runs these."""

import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Qgis:
    def __init__(self, prefix, folder):
        self.prefix, self.folder = prefix, folder
        built = folder / "plugin.zip"
        subprocess.run([sys.executable, HERE.parent / "build.py", built], check=True)
        profile = folder / "profiles" / "default"
        self.plugins = profile / "python" / "plugins"
        with zipfile.ZipFile(built) as archive:
            archive.extractall(self.plugins)
        (profile / "QGIS").mkdir()
        (profile / "QGIS" / "QGIS3.ini").write_text("[PythonPlugins]\nmitlp_opt_qgis=true\n")
        # It notes what it inherits, and then is the command of the Python that runs the tests.
        self.command, self.inherited = folder / "bin" / "mitlp-opt", folder / "inherited.txt"
        own = [f"{name}={it}" for name, it in os.environ.items() if name.startswith("PYTHON")]
        real = shlex.join(["env", *own, sys.executable, "-m", "mitlp_opt"])
        self.command.parent.mkdir()
        self.command.write_text(f'#!/bin/sh\nenv > "{self.inherited}"\nexec {real} "$@"\n')
        self.command.chmod(0o755)

    def start(self, program, *words, has_command=True):
        python = self.prefix / "share" / "qgis" / "python"
        folders = [self.command.parent] * has_command + [self.prefix / "bin", "/usr/bin", "/bin"]
        variables = {
            "PATH": os.pathsep.join(map(str, folders)),
            "PYTHONHOME": self.prefix,
            "PYTHONPATH": os.pathsep.join(map(str, [python, python / "plugins", self.plugins])),
            "PROJ_DATA": self.prefix / "share" / "proj",
            "PROJ_NETWORK": "OFF",
            "GDAL_DATA": self.prefix / "share" / "gdal",
            "QGIS_PREFIX_PATH": self.prefix,
            "QGIS_CUSTOM_CONFIG_PATH": self.folder,
            "QT_QPA_PLATFORM": "offscreen",
        }
        return subprocess.Popen(
            [self.prefix / "bin" / program, *map(str, words)],
            env=os.environ | {name: str(it) for name, it in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def process(self, algorithm, has_command=True, **parameters):
        words = [f"{name}={it}" for name, it in parameters.items()]
        return self.start(
            "qgis_process", "run", f"mitlp:{algorithm}", "--", *words, has_command=has_command
        )


@pytest.fixture(scope="session")
def qgis(tmp_path_factory):
    return Qgis(Path(os.environ["MITLP_QGIS"]), tmp_path_factory.mktemp("qgis"))
