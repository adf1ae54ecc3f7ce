import contextlib

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("app").getOrCreate()
IS_3 = spark.version.startswith("3.")
orders = spark.read.parquet("in/orders.parquet")
people = spark.read.option("header", True).option("inferSchema", True).csv("in/people/*.csv")
orders.createOrReplaceTempView("orders")
people.createOrReplaceTempView("people")


def save(name, frame):
    (spark.sql(frame) if isinstance(frame, str) else frame).write.parquet(f"out/{name}")


def sql(script):
    for statement in script.split(";"):
        spark.sql(statement).collect()


@contextlib.contextmanager
def failing():
    try:
        yield
    except Exception:  # noqa: BLE001
        return
    raise AssertionError("it did not fail")
