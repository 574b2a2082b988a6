"""A Processing provider that hands a project's layers to the `mitlp-opt` command."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider

from .algorithms import AssessNetwork, ChooseSites, ScoreSites
from .command import SETTING, SETTING_LABEL


class Provider(QgsProcessingProvider):
    def id(self):
        return "mitlp"

    def name(self):
        return "mitlp-opt"

    def load(self):
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(
            Setting(self.name(), SETTING, SETTING_LABEL, "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        return super().load()

    def unload(self):
        ProcessingConfig.removeSetting(SETTING)

    def loadAlgorithms(self):
        for algorithm in ChooseSites, AssessNetwork, ScoreSites:
            self.addAlgorithm(algorithm())


class Plugin:
    def initProcessing(self):
        self.provider = Provider()
        QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self):
        self.initProcessing()

    def unload(self):
        QgsApplication.processingRegistry().removeProvider(self.provider)


def classFactory(iface):
    return Plugin()
