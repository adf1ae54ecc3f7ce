"""What the shim keeps of URLs, queries and errors, for databases that cannot run here too."""

import subprocess

import pytest

from lineage_emitters_spark.arguments import JAR
from support import spark

PG, MYSQL = "jdbc:postgresql://db/a", "jdbc:mysql://db/a"
CASES = {
    ("url", "jdbc:postgresql://db:5432/shop?user=a@b&password=hidden"): "jdbc:postgresql://db:5432/shop",
    ("url", "jdbc:mysql://me:hid@den@db/shop"): "jdbc:mysql://db/shop",
    ("url", "jdbc:mysql://me:hid;den@db/shop"): "null",
    ("url", "jdbc:mysql://me:1234?den@db/shop"): "null",
    ("url", "jdbc:mysql://(host=db,password=hidden)/shop"): "null",
    (
        "url",
        "jdbc:sqlserver://db\\one:1433;databaseName=a;password={hid;den}",
    ): "jdbc:sqlserver://db\\one:1433",
    ("url", "jdbc:oracle:thin:me/hidden@//db:1521/orcl"): "jdbc:oracle:thin:@//db:1521/orcl",
    ("url", "jdbc:db2://db:50000/shop:password=hidden;"): "jdbc:db2://db:50000/shop",
    ("url", "jdbc:teradata://db/DATABASE=shop,PASSWORD=hidden"): "jdbc:teradata://db",
    ("sql", "a1 = 'it''s' AND \"b'\" > 12.5e3 /* hidden */", PG): "a1 = '' AND \"b'\" > 1  ",
    ("sql", r"E'hid\'den' || 'c:\' || $a$'$a$ || x", PG): "E'' || '' || '' || x",
    ("sql", "/* a /* b */ hidden */ x", PG): "  x",
    ("sql", r"""a = "hid\"den" OR b = 0xFF # hidden""", MYSQL): "a = '' OR b = 1  ",
    ("sql", "q'[it's]' || x", "jdbc:oracle:thin:@db"): "'' || x",
    ("sql", "GROUP BY 2, 3 HAVING n IN (42, 43) LIMIT 7", PG): "GROUP BY 2, 3 HAVING n IN (1, 1) LIMIT 1",
    (
        "error",
        "Batch entry 0 INSERT INTO t VALUES (('a'),(12)) was aborted: ERROR: x",
    ): "Batch entry 0 INSERT INTO t VALUES (...) was aborted: ERROR: x",
    (
        "error",
        'violates unique constraint "t_pkey"  Detail: Key (id)=(5)',
    ): 'violates unique constraint "t_pkey"  Detail: ...',
    ("error", 'For input string: "hidden"'): 'For input string: "..."',
    ("error", 'For input string: "HIDDEN"'): 'For input string: "..."',
    (
        "error",
        'The value \'x\' of the type "STRING" cannot be cast to "INT"',
    ): 'The value \'...\' of the type "STRING" cannot be cast to "INT"',
    (
        "error",
        'The value 12345L of the type "BIGINT" overflows',
    ): 'The value ... of the type "BIGINT" overflows',
    (
        "error",
        "Malformed records are detected in record parsing: [1,hidden]",
    ): "Malformed records are detected in record parsing: ...",
    ("error", "No driver for jdbc:x://me:hidden@db/a;PWD=hidden"): "No driver for jdbc:x://db/a;PWD=***",
    ("error", "Not found: hdfs://nn:8020/user/ann@corp/a"): "Not found: hdfs://nn:8020/user/ann@corp/a",
    ("error", "Not found: s3a://me:12/hidden@bucket/a"): "Not found: s3a://bucket/a",
    ("error", "Not found: ftp://me:2024/hidden@files/a"): "Not found: ftp://files/a",
}


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scrub")
    path = f"{JAR}:{spark.home()}/jars/*:{folder}"
    subprocess.run(
        ["javac", "-proc:none", "-sourcepath", folder, "-cp", path, "-d", folder, spark.JOBS / "Scrub.java"],
        check=True,
    )
    lines = "".join("\t".join(case) + "\n" for case in CASES)
    done = subprocess.run(
        ["java", "-cp", path, "lineageemitters.spark.Scrub"],
        input=lines,
        capture_output=True,
        text=True,
        check=True,
    )
    return dict(zip(CASES, done.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_no_credential_or_value_is_kept(kept, case):
    assert kept[case] == CASES[case]
