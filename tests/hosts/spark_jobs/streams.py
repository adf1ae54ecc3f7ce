import pathlib
import shutil
from concurrent.futures import ThreadPoolExecutor

from common import failing, people, spark
from pyspark.sql import functions as f

for folder in ("in/feed", "in/days/1"):
    pathlib.Path(folder).mkdir(parents=True)


def arrive(name, ids, folder="in/feed"):
    pathlib.Path(folder, name).write_text("".join(f'{{"id": {id}, "who": 1}}\n' for id in ids))


def drain(name, writer):
    writer = writer.queryName(name).option("checkpointLocation", f"checkpoints/{name}")
    writer.trigger(availableNow=True).start().awaitTermination()


reader = spark.readStream.schema("id int, who int").option("maxFilesPerTrigger", 1)
feed = reader.json("in/feed")
to_files = (
    feed.where("id > 0").select((f.col("id") * 2).alias("twice")).writeStream.option("path", "out/files")
)
arrive("a.json", range(4))
arrive("b.json", range(4, 10))
arrive("c.json", [10])
drain("files", to_files)
arrive("d.json", [11, 12])
drain("files", to_files)
drain("files", to_files)  # With nothing new.

breaks = {0}


def twice(batch, number):
    batch.select("id").coalesce(1).write.mode("append").parquet("out/each")
    batch.join(people, batch.who == people.pid).select("city").write.mode("append").saveAsTable("cities")
    if number in breaks:
        breaks.clear()
        raise ValueError("the sink is full")


shutil.rmtree("in/feed")
pathlib.Path("in/feed").mkdir()
arrive("e.json", range(4))
with failing():
    drain("each", feed.writeStream.foreachBatch(twice))
drain("each", feed.writeStream.foreachBatch(twice))


def in_a_thread(batch, _):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(batch.select("who").write.parquet, "out/threaded").result()


drain("threaded", feed.writeStream.foreachBatch(in_a_thread))

arrive("a.json", [1], "in/days/1")
drain("glob", reader.json("in/days/*").writeStream.option("path", "out/glob"))

left = spark.readStream.format("rate").load().writeStream.format("noop").queryName("left").start()
while not left.lastProgress:
    left.awaitTermination(0.1)
