"""Build the zip that QGIS installs: python integrations/qgis/build.py [FILE.zip]"""

import re
import runpy
import sys
import zipfile
from pathlib import Path

PLUGIN = Path(__file__).resolve().parent / "mitlp_opt_qgis"
ROOT = PLUGIN.parents[2]

target = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist" / f"{PLUGIN.name}.zip"
target.parent.mkdir(parents=True, exist_ok=True)
version = runpy.run_path(str(ROOT / "src" / "mitlp_opt" / "version.py"))["__version__"]
with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
    for path in sorted(PLUGIN.glob("*.py")):
        archive.write(path, f"{PLUGIN.name}/{path.name}")
    metadata = re.sub(
        "(?m)^version=.*", f"version={version}", (PLUGIN / "metadata.txt").read_text()
    )
    archive.writestr(f"{PLUGIN.name}/metadata.txt", metadata)
print(target)
