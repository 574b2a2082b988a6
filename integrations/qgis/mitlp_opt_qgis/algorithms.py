"""The three algorithms. Each parameter becomes a file or a flag of the command."""

import csv
import io
import re
import tempfile
import time
from pathlib import Path

from qgis.core import QgsProcessingAlgorithm, QgsProcessingException, QgsProcessingOutputVectorLayer
from qgis.PyQt.QtCore import QThread

from .command import find_command, run, split_flags
from .inputs import Input, write_inputs
from .layers import AFTER_CANCEL, TITLES, offer_layers, save_styles
from .parameters import FILES, LAYERS, definitions, value_of

_QUERY = ("GOAL", "K", "WITHIN", "BY", "CLOSE", "MOVE", "WHOLE", "BUDGET", "MIN_SPACING")
_SHARED = ("ROADS", "TRAVEL", "MATRIX", "TRAVEL_UNIT", "CAPACITY", "WHOLE", "TIME_LIMIT", "FLAGS")
_TRAVEL = ("WITHIN", "MEASURE", "SPEED")
_NUMBERED = {"OWN": "My site ", "CANDIDATES": "site-", "FACILITIES": "facility-"}
# The command would look for these columns by their headers, where the dialog has none chosen.
_OF_PEOPLE = ("count", "depart", "date", "window", "stay")
_OF_SITES = ("capacity", "cost", "existing")
_HELP = """<p>Travel follows the roads or the matrix if you give one, and otherwise straight lines.
With a matrix, choose the ID fields that it refers to.</p><p>Cancel ends the search and keeps the
best plan so far. The report opens from the Results Viewer, and is made to be passed round. The
layers and the workbook name every feature of the demand.</p>""".replace("\n", " ")


class _Planning(QgsProcessingAlgorithm):
    def createInstance(self):
        return type(self)()

    def name(self):
        return type(self).__name__.lower()

    def displayName(self):
        return self.TITLE

    def shortHelpString(self):
        return f"<p>{' '.join(self.__doc__.split())}</p>{_HELP}"

    def initAlgorithm(self, config=None):
        names = "DEMAND", "BY", "GOAL", *self.ASKS, *_SHARED, "IMPORT_FLAGS", *FILES
        for definition in definitions(names, ("DEMAND", *self.NEEDS)):
            self.addParameter(definition)
        for name, title in TITLES.items():
            self.addOutput(QgsProcessingOutputVectorLayer(name.upper(), title))

    def prepareAlgorithm(self, parameters, context, feedback):
        """In the main thread, which alone may touch the project's layers."""
        self.command = find_command()
        self.home = (context.project() and context.project().homePath()) or None
        values = {
            it.name(): value_of(it, parameters, context) for it in self.parameterDefinitions()
        }
        self.given = given = {name: it for name, it in values.items() if it is not None}
        self.files = {it: str(Path(given[it]).resolve()) for it in FILES if it in given}
        if "ROADS" in given and "MATRIX" in given:
            raise QgsProcessingException("Give roads or a travel matrix, not both.")
        self.inputs = {name: self._input(name) for name in LAYERS if name in given}
        in_project = context.project().mapLayers().values() if context.project() else ()
        read = (self.parameterAsVectorLayer(parameters, it, context) for it in self.inputs)
        for layer in filter(None, [*read, *in_project]):
            if str(Path(layer.source().split("|")[0]).absolute()) in self.files.values():
                problem = f"The result would replace the file of the layer {layer.name()}."
                raise QgsProcessingException(f"{problem} Choose another file.")
        return True

    def _input(self, name):
        source, (title, columns) = self.given[name], LAYERS[name]
        chosen = {it: field for it in columns if (field := self.given.get(f"{name}_{it.upper()}"))}
        if absent := [it for it in chosen.values() if source.fields().lookupField(it) < 0]:
            raise QgsProcessingException(f"{title}: there is no field {absent[0]}.")
        needed = columns if name == "MATRIX" else ["id"] * ("MATRIX" in self.given)
        if lacking := [columns[it] for it in needed if it not in chosen]:
            raise QgsProcessingException(f"{title}: with a matrix, choose the {lacking[0]}.")
        if not source.featureCount():
            raise QgsProcessingException(f"{title}: there are no features, or none is selected.")
        return Input(source, chosen, _NUMBERED.get(name, ""))

    def processAlgorithm(self, parameters, context, feedback):
        flags = self._flags(*_QUERY, "TIME_LIMIT") + split_flags(self.given.get("FLAGS", ""))
        flags += [f"--out={it}" for it in self.files.values()]
        with tempfile.TemporaryDirectory(prefix="mitlp-opt-") as temporary:
            instance, ids = self._instance(Path(temporary), context, feedback)
            words = [self.command, *self.question(ids), *instance, *flags]
            run(words, Path(temporary), self.home, feedback, float(self.given["TIME_LIMIT"]) or 1)
        plan, group = self.files["OUTPUT"], f"{self.TITLE}, {time.strftime('%H:%M:%S')}"
        save_styles(plan)
        if feedback.isCanceled() and QThread.currentThread() != AFTER_CANCEL.thread():
            feedback.pushWarning(
                "The plan is kept, though QGIS says of a cancelled run that it failed."
            )
            AFTER_CANCEL.kept.emit(type(self), plan, group)
            return self.files  # QGIS can deadlock if two threads open the file's layers at once
        return self.files | offer_layers(plan, context, group)

    def _flags(self, *names):
        given = {it.lower().replace("_", "-"): self.given[it] for it in names if it in self.given}
        return [f"--{flag}" if it is True else f"--{flag}={it}" for flag, it in given.items()]

    def _instance(self, folder, context, feedback):
        """The words that give the data, after any import, and the ids of the first of the sites."""
        inputs, given = self.inputs, self.given
        first = "roads" if "ROADS" in given else "matrix" if "MATRIX" in given else "points"
        if first == "points" and (given["MEASURE"] == "minutes") != ("SPEED" in given):
            raise QgsProcessingException(
                "In straight lines, minutes need a speed, and metres none."
            )
        people = "counts" if first == "matrix" else "points"
        sites = "sites" if first == "roads" else "candidates"
        are_sites = first == "points" and not inputs.keys() & {"OWN", "CANDIDATES"}
        tables = {
            people: (["DEMAND"], _OF_PEOPLE + _OF_SITES * are_sites),
            sites: (["OWN", "CANDIDATES"], _OF_SITES),
            "facilities": (["FACILITIES"], ("capacity", "existing", "category")),
            "roads": (["ROADS"], ("length", "from", "to")),
            "matrix": (["MATRIX"], ()),
        }
        more = given.get("IMPORT_FLAGS" if first == "roads" else "FLAGS", "")
        # A report takes its title from the name of the first file.
        title = re.sub(r"[^\w,-]+", " ", given["DEMAND"].sourceName()).strip()[:60] or "Plan"
        words, ids = self._flags("CAPACITY"), {}
        feedback.setProgressText("Copying the layers")
        for table, (names, columns) in tables.items():
            if parts := [inputs[it] for it in names if it in inputs]:
                (folder / table).mkdir()
                stem = title if table == first != "roads" else table
                path = folder / table / f"{stem}.{'csv' if table == 'matrix' else 'fgb'}"
                ids[table] = write_inputs(path, parts, context, feedback)
                words = [path, *words] if table == first else [*words, f"--{table}={path}"]
                chosen = {it for part in parts for it in part.chosen}
                chosen |= set(re.findall(rf"(?:\b{table}:|\s)(\w+)=", more))
                words += [f"--columns={table}:{it}=" for it in columns if it not in chosen]
        if first != "roads":
            return words + self._flags("SPEED" if first == "points" else "TRAVEL_UNIT"), ids.get(
                sites
            )
        words += [*self._flags("MEASURE", "TRAVEL", "SPEED"), *split_flags(more)]
        words += [f"--name={title}", f"--out={folder / 'city'}"]
        run([self.command, "import", *words], folder, self.home, feedback, 600)
        return [folder / "city" / "instance.json"], ids.get(sites)


class ChooseSites(_Planning):
    """Chooses where to open sites, and which facilities to close or move, and proves how close the
    plan is to the best. Without candidates, a site may be at any feature of the demand, or with
    roads at any of their nodes."""

    TITLE, NEEDS = "Choose sites", ()
    ASKS = "K", *_TRAVEL, "CANDIDATES", "FACILITIES", "CLOSE", "MOVE", "BUDGET", "MIN_SPACING"

    def question(self, ids):
        return ["solve"]


class AssessNetwork(_Planning):
    """Shows whom the existing facilities serve, how far people travel, and what would be lost if
    each one closed."""

    TITLE, NEEDS, ASKS = "Assess a network", ("FACILITIES",), (*_TRAVEL, "FACILITIES")

    def question(self, ids):
        return ["solve", "--k=0"]


class ScoreSites(_Planning):
    """Opens the sites that you drew or selected, beside any existing facilities. Give candidates
    too, to learn how much better as many of those could do."""

    TITLE, NEEDS = "Score my own sites", ("OWN",)
    ASKS = *_TRAVEL, "OWN", "CANDIDATES", "FACILITIES"

    def question(self, ids):
        row = io.StringIO()
        csv.writer(row, lineterminator="").writerow(ids)
        return ["score", f"--sites={row.getvalue()}"]
