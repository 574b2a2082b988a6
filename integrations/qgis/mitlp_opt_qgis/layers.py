"""The layers of a plan's GeoPackage: their styles, and their way into the project."""

from processing.gui.Postprocessing import handleAlgorithmResults
from qgis.core import (
    Qgis,
    QgsFillSymbol,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsProcessingContext,
    QgsProject,
    QgsProperty,
    QgsProviderRegistry,
    QgsSingleSymbolRenderer,
    QgsSymbolLayer,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot

# From the top of the map down.
TITLES = {
    "sites": "New sites",
    "closed": "Closed facilities",
    "existing": "Existing facilities",
    "unserved": "Not served",
    "assignments": "Who goes where",
    "catchments": "Catchments",
    "groups": "Groups",
    "won": "Customers won",
    "summary": "Summary",
}
_MARKS = {
    "sites": {"name": "star", "size": "7.5", "outline_width": "0.4"},
    "existing": {"name": "square", "size": "3.6", "outline_width": "0.4"},
    "closed": {"name": "cross_fill", "size": "4.5", "angle": "45", "color": "white"},
    "unserved": {"name": "cross2", "outline_color": "#7d0a2e", "outline_width": "0.4"},
    "assignments": {"outline_color": "white", "outline_width": "0.1"},
}
_LABELS = {"sites": "label", "existing": "label", "closed": "label || ' (closes)'"}
_PEOPLE = ("unserved", "assignments")
_FILL, _STROKE = QgsSymbolLayer.Property.FillColor, QgsSymbolLayer.Property.StrokeColor


def save_styles(path):
    """In the file itself, so that its layers look the same wherever they are opened."""
    layers = {name: layer for name, layer in _layers(path).items() if layer.isSpatial()}
    symbols = {name: _symbol(name, layers) for name in layers}  # a write locks out other readers
    for name, layer in layers.items():
        layer.setRenderer(QgsSingleSymbolRenderer(symbols[name]))
        if name in _LABELS:
            _label(layer, _LABELS[name], is_news=name != "existing")
        layer.saveStyleToDatabase(name, "", True, "")


def offer_layers(path, context, group):
    """Have Processing add those that are not empty. It returns their sources."""
    sources = {}
    for place, (name, layer) in enumerate(_layers(path).items()):
        sources[name.upper()] = layer.source()
        if layer.featureCount():
            details = QgsProcessingContext.LayerDetails(
                TITLES[name], context.project(), name.upper()
            )
            details.groupName, details.layerSortKey, details.forceName = group, 99 - place, True
            context.temporaryLayerStore().addMapLayer(layer)
            context.addLayerToLoadOnCompletion(layer.id(), details)
    return sources


class _AfterCancel(QObject):
    """Processing drops the layers of a cancelled run, so they are added from the main thread."""

    kept = pyqtSignal(object, str, str)

    def __init__(self):
        super().__init__()
        self.kept.connect(self._add)

    @pyqtSlot(object, str, str)
    def _add(self, kind, path, group):
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        offer_layers(path, context, group)
        handleAlgorithmResults(kind(), context)


AFTER_CANCEL = _AfterCancel()


def _layers(path):
    held = {it.name() for it in QgsProviderRegistry.instance().querySublayers(path)}
    return {it: QgsVectorLayer(f"{path}|layername={it}", TITLES[it]) for it in TITLES if it in held}


def _symbol(name, layers):
    if name == "catchments":  # an outline would show every sliver between two zones
        symbol = QgsFillSymbol.createSimple({"color": "silver", "outline_style": "no"})
        symbol.setOpacity(0.55)
        return _coloured(symbol, _FILL)
    mark = QgsMarkerSymbol.createSimple(
        {"color": "silver", "outline_color": "black"} | _MARKS[name]
    )
    if name in _PEOPLE:
        both = [layers[it] for it in _PEOPLE]
        most = max(it.maximumValue(it.fields().indexOf("count")) or 0 for it in both)
        room = min(4, 60 / (1 + sum(map(len, both))) ** 0.5)  # in millimetres
        size = f'1 + {room} * sqrt("count" / {most})'
        mark.setDataDefinedSize(QgsProperty.fromExpression(size))
    # Only a market gives its new sites that column. Elsewhere, `own` is the user's.
    if name == "existing" and "from_rivals" in layers["sites"].fields().names():
        shape = QgsProperty.fromExpression("if(own, 'square', 'triangle')")
        mark.symbolLayer(0).setDataDefinedProperty(QgsSymbolLayer.Property.Name, shape)
    if name != "assignments":
        return _coloured(mark, _FILL) if name in ("sites", "existing") else mark
    line = {"color": "gray", "width": "0.1" if "catchments" in layers else "0.3"}
    symbol = _coloured(QgsLineSymbol.createSimple(line), _STROKE)
    if "catchments" not in layers:
        start = QgsMarkerLineSymbolLayer()
        start.setPlacements(Qgis.MarkerLinePlacement.FirstVertex)
        start.setSubSymbol(_coloured(mark, _FILL))
        symbol.appendSymbolLayer(start)
    return symbol


def _coloured(symbol, part):
    symbol.symbolLayer(0).setDataDefinedProperty(part, QgsProperty.fromField("colour"))
    return symbol


def _label(layer, expression, is_news):
    text, settings = QgsTextFormat(), QgsPalLayerSettings()
    text.setSize(10 if is_news else 8)
    text.setForcedBold(is_news)
    text.buffer().setEnabled(True)
    settings.setFormat(text)
    settings.fieldName, settings.isExpression = expression, True
    settings.priority = 10 if is_news else 4
    settings.placement = Qgis.LabelPlacement.OrderedPositionsAroundPoint
    settings.offsetType, settings.dist = Qgis.LabelOffsetType.FromSymbolBounds, 0.5
    layer.setLabeling(QgsVectorLayerSimpleLabeling(settings))
    layer.setLabelsEnabled(True)
