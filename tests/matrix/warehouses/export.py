from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("export").getOrCreate()
sales = spark.read.csv("s3a://lake/sales", schema="id int, cents int")
sales.selectExpr("id", "cents div 100 AS amount").write.parquet("s3a://lake/orders")
