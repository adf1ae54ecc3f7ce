import sys

from common import orders, save, spark

broker = {"kafka.bootstrap.servers": sys.argv[1], "kafka.ssl.key.password": "hidden-password"}
messages = orders.selectExpr("CAST(id AS STRING) AS key", "note AS value", "amount")
messages.write.format("kafka").options(topic="orders", **broker).save()

source = spark.read.format("kafka").options(subscribePattern="ord.*", **broker).load()
save("batch", source.selectExpr("CAST(value AS STRING) AS note"))

stream = spark.readStream.format("kafka").options(subscribe="orders", startingOffsets="earliest", **broker)
upper = stream.option("maxOffsetsPerTrigger", 4).load().selectExpr("upper(CAST(value AS STRING)) AS value")
writer = upper.writeStream.format("kafka").options(topic="loud", checkpointLocation="checkpoint", **broker)
writer.queryName("relay").trigger(availableNow=True).start().awaitTermination()
