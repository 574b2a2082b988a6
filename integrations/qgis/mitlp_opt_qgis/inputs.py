"""Copying the features that Processing gives, whatever their source, to files for the command."""

from typing import NamedTuple

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingException,
    QgsVectorFileWriter,
)
from qgis.PyQt.QtCore import QMetaType

_TEXT, _NUMBER = QMetaType.Type.QString, QMetaType.Type.Double
IDS = ("id", "customer", "site")  # the columns of text; all others that are chosen hold numbers


class Input(NamedTuple):
    source: object
    chosen: dict  # the field of each column of the command's
    prefix: str = ""  # of the features' own numbers, which are the ids if no field is


def write_inputs(path, inputs, context, feedback):
    """Write them as one layer, or as a table to `.csv`, and return the ids of the first.

    A later input's feature is left out if an earlier input has its id.
    """
    is_table = path.suffix == ".csv"
    columns = [*dict.fromkeys(["id"] * (not is_table) + [it for i in inputs for it in i.chosen])]
    fields = QgsFields()
    for column in columns:
        fields.append(QgsField(column, _TEXT if column in IDS else _NUMBER))
    copied = [{} if is_table else _add_others(fields, columns, each) for each in inputs]
    crs = QgsCoordinateReferenceSystem("EPSG:4326")
    if not (has_crs := {it.source.sourceCrs().isValid() for it in inputs} == {True}):
        crs = QgsCoordinateReferenceSystem()
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.fileEncoding = "CSV" if is_table else "FlatGeobuf", "UTF-8"
    options.layerOptions = [] if is_table else ["SPATIAL_INDEX=NO"]
    has_shapes = not is_table and inputs[0].source.wkbType() != Qgis.WkbType.NoGeometry
    kind = Qgis.WkbType.Unknown if has_shapes else Qgis.WkbType.NoGeometry
    transforms = context.transformContext()
    writer = QgsVectorFileWriter.create(str(path), fields, kind, crs, transforms, options)
    ids = []
    for (source, chosen, prefix), others in zip(inputs, copied, strict=True):
        request, earlier = QgsFeatureRequest(), {it for each in ids for it in each}
        if has_crs:
            request.setDestinationCrs(crs, transforms)
        ids.append([])
        unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        for given in source.getFeatures(request, unchecked):
            if feedback.isCanceled():
                raise QgsProcessingException("Cancelled before there was a plan.")
            cells = {column: given[name] for column, name in (others | chosen).items()}
            cells |= {column: _as_id(cells[column]) for column in IDS if column in cells}
            if not is_table:
                if cells.setdefault("id", f"{prefix}{given.id()}") in earlier:
                    continue
                ids[-1].append(cells["id"])
            feature = QgsFeature(fields)
            for column, cell in cells.items():
                feature[column] = cell
            if has_shapes and given.hasGeometry():
                shape = given.geometry()
                shape.convertToStraightSegment()
                shape.get().dropMValue()
                shape.get().dropZValue()
                feature.setGeometry(shape)
            if not writer.addFeature(feature):
                problem = f"Cannot copy {source.sourceName()}: {writer.errorMessage()}"
                raise QgsProcessingException(problem)
    del writer  # which closes the file
    return ids[0]


def _add_others(fields, columns, given):
    """The fields that were not chosen go along, to be shown in results and named in flags."""
    names = {}
    for field in given.source.fields():
        is_plain = field.isNumeric() or field.type() in (_TEXT, QMetaType.Type.Bool)
        if not is_plain or given.chosen.get(field.name().lower()) == field.name():
            continue
        name = field.name()
        while (at := fields.lookupField(name)) >= 0 and (
            fields[at].name() in (*columns, *names) or fields[at].type() != field.type()
        ):
            name = f"given_{name}"
        if at < 0:
            fields.append(QgsField(name, field.type()))
        names[fields[fields.lookupField(name)].name()] = field.name()
    return names


def _as_id(cell):
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return str(cell) if cell or cell == 0 else None
