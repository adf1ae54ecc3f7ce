-- schema: s(a, b)
-- schema: t(x, y)
-- schema: /data/in.csv(first, second)

-- # COPY from a file whose columns are not known [redshift]
COPY t FROM 's3://lake/in/' CREDENTIALS 'aws_access_key_id=A;aws_secret_access_key=B' FORMAT AS PARQUET
--> reads s3://lake/in
--> writes t
-->   x <- ?
-->   y <- ?

-- # COPY from a file whose columns are given [postgres duckdb]
COPY t (y, x) FROM '/data/in.csv' WITH (FORMAT csv, HEADER)
--> reads /data/in.csv
--> writes t
-->   x <- /data/in.csv.second
-->   y <- /data/in.csv.first

-- # COPY to a file [postgres duckdb]
COPY (SELECT a AS c FROM s) TO '/data/out.csv' (HEADER)
--> reads s
--> writes /data/out.csv OVERWRITE
-->   c <- s.a

-- # a stream is a gap [postgres]
COPY t FROM STDIN; COPY s (a) TO PROGRAM 'gzip > /x'
--> reads s
--> writes t
-->   x <- ?
-->   y <- ?
--> gap unknown_dataset

-- # a stage, in both directions [snowflake]
COPY INTO t FROM (SELECT $2, f.$1:id::int FROM @raw.inbox/2024/ (FILE_FORMAT => 'csv') f) ON_ERROR = CONTINUE;
COPY INTO @raw.outbox/x FROM s FILE_FORMAT = (TYPE = parquet)
--> reads @RAW.INBOX, S
--> writes T
-->   x <- @RAW.INBOX.$2
-->   y <- @RAW.INBOX.$1 TRANSFORMATION
--> writes @RAW.OUTBOX
-->   a <- S.a
-->   b <- S.b

-- # a signed URL loses its signature [tsql]
COPY INTO t FROM 'https://acct.blob.core.windows.net/c/in?sv=1&sig=SECRET' WITH (FILE_TYPE = 'CSV')
--> reads wasbs://c@acct.dfs.core.windows.net/in
--> writes t
-->   x <- ?
-->   y <- ?

-- # COPY INTO by name [databricks]
COPY INTO t FROM (SELECT id AS y FROM 's3://lake/in') FILEFORMAT = PARQUET
--> reads s3://lake/in
--> writes t
-->   y <- s3://lake/in.id

-- # UNLOAD with its query in a string [redshift]
UNLOAD ('SELECT a FROM s WHERE b = ''x''') TO 's3://lake/out/' IAM_ROLE default
--> reads s
--> writes s3://lake/out OVERWRITE
-->   a <- s.a
-->   * <- s.b FILTER

-- # UNLOAD in Athena [athena]
UNLOAD (SELECT a FROM s) TO 's3://lake/out/' WITH (format = 'PARQUET')
--> reads s
--> writes s3://lake/out OVERWRITE
-->   a <- s.a

-- # EXPORT DATA and LOAD DATA [bigquery]
EXPORT DATA OPTIONS (uri = 'gs://lake/out/*.csv', format = 'CSV') AS SELECT a FROM s;
LOAD DATA OVERWRITE t FROM FILES (format = 'CSV', uris = ['gs://lake/in/*.csv'])
--> reads gs://lake/in, s
--> writes gs://lake/out
-->   a <- s.a
--> writes t OVERWRITE
-->   x <- ?
-->   y <- ?

-- # LOAD DATA into a partition [hive spark]
LOAD DATA INPATH 'hdfs://nn/in' OVERWRITE INTO TABLE u PARTITION (day = '2024-01-02')
--> reads hdfs://nn:8020/in
--> writes u where day = 2024-01-02 (unknown_schema)

-- # LOAD DATA INFILE and INTO OUTFILE [mysql]
LOAD DATA LOCAL INFILE '/data/in.csv' REPLACE INTO TABLE t FIELDS TERMINATED BY ',';
SELECT a INTO OUTFILE '/data/out.txt' FIELDS TERMINATED BY ',' FROM s
--> reads /data/in.csv, s
--> writes t
-->   x <- /data/in.csv.first
-->   y <- /data/in.csv.second
--> writes /data/out.txt OVERWRITE
-->   a <- s.a

-- # BULK INSERT [tsql]
BULK INSERT t FROM '/data/in.csv' WITH (FIRSTROW = 2)
--> reads /data/in.csv
--> writes t
-->   x <- /data/in.csv.first
-->   y <- /data/in.csv.second

-- # a directory [spark]
INSERT OVERWRITE DIRECTORY 's3://lake/out' USING parquet SELECT a FROM s
--> reads s
--> writes s3://lake/out OVERWRITE
-->   a <- s.a

-- # a temporary view of a file [spark]
CREATE TEMPORARY VIEW v USING csv OPTIONS (path '/data/in.csv', header 'true'); INSERT INTO t SELECT * FROM v
--> reads /data/in.csv
--> writes t
-->   x <- /data/in.csv.first
-->   y <- /data/in.csv.second

-- # a URI without quotes [snowflake]
COPY INTO s3://lake/out FROM (SELECT a FROM s); TRUNCATE t
--> reads S
--> writes s3://lake/out OVERWRITE
-->   A <- S.a
--> writes T TRUNCATE
