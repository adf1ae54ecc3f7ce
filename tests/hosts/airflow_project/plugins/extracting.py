from types import SimpleNamespace

from openlineage.client.event_v2 import Dataset


class Extractor:
    """What the provider asks of an extractor. Deriving from its class would load it in every process."""

    def __init__(self, operator):
        self.operator = operator

    @classmethod
    def get_operator_classnames(cls):
        return ["Extracted"]

    def extract(self):
        outputs = [Dataset("kafka://Broker:9092", self.operator.task_id)]
        return SimpleNamespace(inputs=[], outputs=outputs, run_facets={}, job_facets={})
