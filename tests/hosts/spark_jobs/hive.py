from common import save, sql

sql("""
SET hive.exec.dynamic.partition.mode = nonstrict;
SET spark.sql.hive.convertMetastoreParquet = false;
CREATE TABLE made STORED AS TEXTFILE AS SELECT id, note FROM orders;
CREATE TABLE daily (id INT) PARTITIONED BY (day STRING) STORED AS TEXTFILE;
INSERT OVERWRITE TABLE daily PARTITION (day = 'mon') SELECT id FROM made;
INSERT OVERWRITE TABLE daily PARTITION (day) SELECT id, concat('d', person) FROM orders;
CREATE TABLE loaded (line STRING) STORED AS TEXTFILE;
LOAD DATA LOCAL INPATH 'in/people/a.csv' INTO TABLE loaded;
INSERT OVERWRITE DIRECTORY 'out/directory' STORED AS TEXTFILE SELECT note FROM made
""")
save("from_hive", "SELECT id FROM daily WHERE day = 'mon'")
