"""The parameters of the dialogs. Most are named after the command's flag or column."""

from qgis import core
from qgis.core import Qgis

from .inputs import IDS

_ID = {"id": "ID field"}
_OF_FACILITIES = _ID | {"capacity": "capacity field", "attraction": "attraction field"}
_OF_SITES = _OF_FACILITIES | {"cost": "cost field"}
_OF_PAIRS = {"customer": "demand ID field", "site": "site ID field", "travel": "travel field"}
# Each layer's title, and the fields to choose in it, whose parameters are LAYER_COLUMN.
LAYERS = {
    "DEMAND": ("Demand", {"count": "field of people (without one, 1 each)"} | _ID),
    "OWN": ("My sites", _OF_SITES),
    "CANDIDATES": ("Candidate sites", _OF_SITES),
    "FACILITIES": ("Existing facilities", _OF_FACILITIES),
    "ROADS": ("Roads", {"speed": "field of speeds in km/h"}),
    "MATRIX": ("Travel matrix", _OF_PAIRS),
}
_GOALS = {
    "median": "Least total travel (p-median)",
    "coverage": "Most people within the longest travel (maximal covering)",
    "center": "Shortest worst travel (p-center)",
    "fewest": "Fewest sites to reach everyone (set covering)",
    "cost": "Least cost of sites and travel",
    "market": "Largest market share (Huff)",
}
_UNITS = {it: it for it in ("minutes", "seconds", "hours", "m", "km", "ft", "mi")}
# The label of each other parameter, and its type or its choices.
_OPTIONS = {
    "GOAL": ("Goal", _GOALS),
    "K": ("Number of new sites", int),
    "WITHIN": ("Longest travel, in the unit below", float),
    "MEASURE": ("Unit of travel", {"metres": "Metres", "minutes": "Minutes"}),
    "SPEED": ("Speed in km/h (needed for minutes in straight lines)", float),
    "CLOSE": ("Existing facilities: how many to close", int),
    "MOVE": ("Existing facilities: how many may move", int),
    "TRAVEL": ("Roads: used for", {"drive": "Driving", "walk": "Walking", "bike": "Cycling"}),
    "TRAVEL_UNIT": ("Travel matrix: its unit", _UNITS),
    "CAPACITY": ("Capacity of each site that has none of its own", int),
    "WHOLE": ("Send all the people of a feature to one site", bool),
    "BUDGET": ("Budget for the costs of new sites", float),
    "MIN_SPACING": ("Least distance between new sites, in metres", float),
    "TIME_LIMIT": ("Time limit in seconds", float),
    "FLAGS": ("More flags of mitlp-opt, such as --quota parish=1:", str),
    "IMPORT_FLAGS": ("More flags for importing the roads, such as --max-snap 2000", str),
}
_DEFAULTS = {"GOAL": 0, "MEASURE": 0, "TRAVEL": 0, "WHOLE": False, "TIME_LIMIT": 60}
FILES = {
    "OUTPUT": ("Plan", "GeoPackage (*.gpkg)"),
    "REPORT": ("Report", "HTML files (*.html)"),
    "WORKBOOK": ("Workbook", "Excel workbook (*.xlsx)"),
}
_ADVANCED = ("CAPACITY", "WHOLE", "BUDGET", "MIN_SPACING", "TIME_LIMIT", "FLAGS", "IMPORT_FLAGS")
_SOURCES = {"ROADS": "VectorLine", "MATRIX": "Vector"}


def definitions(names, needed):
    for name in names:
        for definition in _layer(name, name not in needed) if name in LAYERS else [_other(name)]:
            if name in _ADVANCED or definition.name().endswith(("_COST", "_ATTRACTION")):
                definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
            yield definition


def _layer(name, optional):
    title, columns = LAYERS[name]
    kind = getattr(Qgis.ProcessingSourceType, _SOURCES.get(name, "VectorAnyGeometry"))
    yield core.QgsProcessingParameterFeatureSource(name, title, [kind], optional=optional)
    types = Qgis.ProcessingFieldParameterDataType
    for column, words in columns.items():
        field = f"{name}_{column.upper()}", f"{title}: {words}", None, name
        kind = types.Any if column in IDS else types.Numeric
        yield core.QgsProcessingParameterField(*field, kind, optional=True)


def _other(name):
    if name in FILES:
        optional, by_default = name != "OUTPUT", name != "WORKBOOK"
        file = name, *FILES[name], None, optional, by_default
        return core.QgsProcessingParameterFileDestination(*file)
    if name == "BY":
        label = "Demand: field to report by, such as a district"
        return core.QgsProcessingParameterField(name, label, None, "DEMAND", optional=True)
    (label, kind), default = _OPTIONS[name], _DEFAULTS.get(name)
    given = {"defaultValue": default, "optional": default is None}
    if kind is bool:
        return core.QgsProcessingParameterBoolean(name, label, **given)
    if kind is str:
        return core.QgsProcessingParameterString(name, label, **given)
    if isinstance(kind, dict):
        return core.QgsProcessingParameterEnum(name, label, list(kind.values()), **given)
    types = Qgis.ProcessingNumberParameterType
    kind = types.Integer if kind is int else types.Double
    return core.QgsProcessingParameterNumber(name, label, kind, minValue=0, **given)


def value_of(definition, parameters, context):
    """A layer's features, or else text as the command takes it. None if it is not given."""
    name, read = definition.name(), core.QgsProcessingParameters
    if name in LAYERS:
        source = read.parameterAsSource(definition, parameters, context)
        if source is None and parameters.get(name):
            raise core.QgsProcessingException(f"{LAYERS[name][0]}: the layer cannot be read.")
        return source
    if name in FILES:
        return read.parameterAsFileOutput(definition, parameters, context) or None
    text = read.parameterAsString(definition, parameters, context)
    kind = _OPTIONS.get(name, (None, str))[1]
    if not text or kind is str:
        return text or None
    if kind is bool:
        return read.parameterAsBoolean(definition, parameters, context) or None
    if isinstance(kind, dict):
        return list(kind)[read.parameterAsEnum(definition, parameters, context)]
    return format(read.parameterAsDouble(definition, parameters, context), ".15g")
