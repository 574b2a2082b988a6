"""Run by QGIS's own Python: what `qgis_process` lacks, which is a project and the dialog.

Its arguments are the command, a layer with a hard problem, and a file for what it finds.
"""

import json
import sys
from pathlib import Path

import qgis.utils
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEventLoop
from qgis.testing.mocked import get_iface

qgis.utils.iface = iface = get_iface()
iface.layerTreeView().currentNode.return_value = None
iface.activeLayer.return_value = iface.browserModel.return_value = None
iface.messageBar.return_value = None
command, hard, target = sys.argv[1:]
project = QgsProject.instance()


def memory_layer(name, definition, rows):
    layer = QgsVectorLayer(definition, name, "memory")
    for shape, *cells in rows:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(shape))
        feature.setAttributes(cells)
        layer.dataProvider().addFeature(feature)
    return project.addMapLayer(layer)


def run_dialog(algorithm, parameters, cancel_at=None):
    """It returns the layers that were added, from the top down."""
    import processing

    dialog, loop = processing.createAlgorithmDialog(algorithm, parameters), QEventLoop()
    before = set(project.mapLayers())
    dialog.runAlgorithm()
    feedback = dialog.feedback
    if cancel_at:
        feedback.progressChanged.connect(
            lambda _: cancel_at in feedback.textLog() and dialog.cancelButton().click()
        )
    reset = dialog.resetGui
    dialog.resetGui = lambda: (reset(), loop.quit())
    loop.exec()
    print(feedback.textLog())
    sip.delete(dialog)
    nodes = project.layerTreeRoot().findLayers()
    return {it.name(): described(it.layer()) for it in nodes if it.layerId() not in before}


def described(layer):
    rows = [
        {name: it or None for name, it in row.attributeMap().items()} for row in layer.getFeatures()
    ]
    is_coloured = layer.isSpatial() and layer.renderer().symbol().hasDataDefinedProperties()
    aliases = [it.alias() for it in layer.fields()]
    return {
        "rows": rows,
        "coloured": is_coloured,
        "labelled": layer.labelsEnabled(),
        "aliases": aliases,
    }


def main():
    import mitlp_opt_qgis
    from processing.core.Processing import Processing
    from processing.core.ProcessingConfig import ProcessingConfig
    from processing.core.ProcessingResults import resultsList

    Processing.initialize()
    plugin = mitlp_opt_qgis.classFactory(iface)
    plugin.initGui()
    ProcessingConfig.setSettingValue("MITLP_OPT_COMMAND", command)
    zones = memory_layer(
        "Zones: 2030/31",
        "CurvePolygonZ?crs=EPSG:3857&field=id:integer&field=2030:integer&field=seen:date",
        [
            (f"CurvePolygonZ(CircularStringZ({x} 0 5,{x + 900} 0 5,{x} 0 5))", None, people, None)
            for x, people in ((0, 10), (1000, 20), (2000, 40), (9000, 999))
        ],
    )
    zones.selectByIds([1, 2, 3])
    mine = memory_layer("Drawn", "Point?crs=EPSG:4326&field=name:string", [])
    mine.startEditing()  # and never saved
    feature = QgsFeature(mine.fields())
    feature.setGeometry(QgsGeometry.fromWkt("Point(0.02 0.001)"))
    feature["name"] = "Plaça"
    mine.addFeature(feature)
    selected = QgsProcessingFeatureSourceDefinition(zones.id(), selectedFeaturesOnly=True)
    found = {
        "scored": run_dialog(
            "mitlp:scoresites", {"DEMAND": selected, "DEMAND_COUNT": "2030", "OWN": mine}
        ),
        "cancelled": run_dialog(
            "mitlp:choosesites",
            {"DEMAND": hard, "GOAL": 1, "WITHIN": 900, "K": 40, "TIME_LIMIT": 600},
            "best",
        ),
        "reports": [it.filename for it in resultsList.getResults() if Path(it.filename).exists()],
    }
    project.clear()
    plugin.unload()
    Path(target).write_text(json.dumps(found))


main()
