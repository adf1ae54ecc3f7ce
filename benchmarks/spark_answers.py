"""Answers a scorer's questions through the listener, in the form that sql_answers.py describes.

Each question is run by real Spark, on empty tables of its `schema`. Needs pyspark beside this Python.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from lineage_emitters_spark.arguments import submit_arguments

JOB = """
import json
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
made = set()
for question in json.load(open("questions.json")):
    for table, columns in question["schema"].items():
        if table not in made:
            made.add(table)
            spark.sql(f"CREATE DATABASE IF NOT EXISTS {table.rpartition('.')[0]}")
            listed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
            spark.sql(f"CREATE TABLE {table} ({listed})")
    spark.sql(f"USE {question['default_schema']}")
    spark.conf.set("question", question["id"])
    spark.sql(question["sql"])
    spark.conf.unset("question")
"""
CONF = {
    "spark.master": "local[1]",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.legacy.createHiveTableByDefault": "false",
    "spark.openlineage.capturedProperties": "question",
    "spark.openlineage.transport.type": "file",
    "spark.openlineage.transport.location": "events.jsonl",
}


def events_of(questions):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "questions.json").write_text(json.dumps(questions))
        Path(folder, "job.py").write_text(JOB)
        flags = [word for key, value in CONF.items() for word in ("--conf", f"{key}={value}")]
        programs = Path(sys.executable).parent
        kept = {name: value for name, value in os.environ.items() if "LINEAGE" not in name}
        own = {
            "PATH": f"{programs}:{kept['PATH']}",
            "LINEAGE_EMITTERS_HOME": folder,
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        command = [programs / "spark-submit", *submit_arguments(), *flags, "job.py"]
        done = subprocess.run(command, cwd=folder, env=kept | own, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout[-4000:] + done.stderr[-4000:])
        return [json.loads(line) for line in Path(folder, "events.jsonl").read_text().splitlines()]


def answer(event):
    (question,) = event["run"]["facets"]["executionParameters"]["parameters"]
    tables = {
        each["name"]: each["facets"]["symlinks"]["identifiers"][0]["name"]
        for each in (*event["inputs"], *event["outputs"])
    }
    return {
        "id": question["value"],
        "inputs": [tables[each["name"]] for each in event["inputs"]],
        "outputs": [tables[each["name"]] for each in event["outputs"]],
        "edges": [
            [tables[source["name"]], source["field"], tables[output["name"]], column]
            for output in event["outputs"]
            for column, sources in output["facets"]["columnLineage"]["fields"].items()
            for source in sources["inputFields"]
            if any(way["type"] == "DIRECT" for way in source["transformations"])
        ],
    }


if __name__ == "__main__":
    for each in events_of([json.loads(line) for line in sys.stdin if line.strip()]):
        facets = each["run"]["facets"]
        if (
            each["eventType"] == "COMPLETE"
            and "executionParameters" in facets
            and "extractionError" not in facets
        ):
            print(json.dumps(answer(each)))
