"""Operators and an extractor, as a team would write them for the official provider."""

from datetime import timedelta

from airflow.providers.common.compat.sdk import BaseOperator
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger


def postgres(sql):
    import os

    import psycopg2

    with psycopg2.connect(os.environ["WAREHOUSE"]) as connection:
        connection.cursor().execute(sql)
    connection.close()


class Deferring(BaseOperator):
    def __init__(self, before=None, after=None, wait=timedelta(0), ends=False, **keywords):
        super().__init__(**keywords)
        self.before, self.after, self.wait, self.ends = before, after, wait, ends

    def execute(self, context):
        if self.before:
            postgres(self.before)
        self.defer(trigger=TimeDeltaTrigger(self.wait, end_from_trigger=self.ends), method_name="resume")

    def resume(self, context, event=None):
        if self.after:
            postgres(self.after)


class Describing(BaseOperator):
    def __init__(self, fails=False, **keywords):
        super().__init__(**keywords)
        self.fails = fails

    def execute(self, context):
        if self.fails:
            raise ValueError("the copy failed")

    def get_openlineage_facets_on_complete(self, task_instance):
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import InputDataset, OutputDataset
        from openlineage.client.facet_v2 import (
            column_lineage_dataset,
            external_query_run,
            output_statistics_output_dataset,
            schema_dataset,
        )

        def schema(*names):
            return schema_dataset.SchemaDatasetFacet(
                list(map(schema_dataset.SchemaDatasetFacetFields, names))
            )

        def source(name):
            return column_lineage_dataset.Fields(
                [column_lineage_dataset.InputField("s3a://raw", "in/*.csv", name)]
            )

        lineage = column_lineage_dataset.ColumnLineageDatasetFacet(
            {"id": source("id"), "b": source("missing")}
        )
        count = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=7)
        facets = {"schema": schema("id", "b"), "columnLineage": lineage}
        return OperatorLineage(
            inputs=[InputDataset("s3a://raw", "in/*.csv", facets={"schema": schema("id")})],
            outputs=[
                OutputDataset(
                    "bigquery", "p.d.loaded", facets=facets, outputFacets={"outputStatistics": count}
                )
            ],
            run_facets={"externalQuery": external_query_run.ExternalQueryRunFacet("job-1", "bigquery")},
        )


class Extracted(BaseOperator):
    def execute(self, context):
        pass


class Disabled(Extracted):
    pass
