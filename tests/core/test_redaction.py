import pytest

from lineage_emitters.redaction import public_url, redact, redact_error


@pytest.mark.parametrize(
    "text",
    [
        "postgres://ann:s3cr3t@db/shop",
        "postgres://ann:s3cr3t@s3cr3t/s3cr3t@db/shop",
        "https://s3cr3t@git.example/repo",
        "jdbc:sqlserver://db;user=ann;password=s3cr3t;ssl=true",
        "jdbc:oracle:thin:ann/s3cr3t@db:1521",
        "ATTACH 'host=db password=s3cr3t' AS pg",
        "ATTACH 'md:shop?motherduck_token=s3cr3t'",
        "ALTER USER ann PASSWORD 's3cr3t'",
        "CREATE USER ann IDENTIFIED BY 'it''s s3cr3t'",
        "CREATE OR REPLACE PERSISTENT SECRET s (TYPE s3, KEY_ID 's3cr3t', X ';s3cr3t')",
        "COPY t FROM 's3://b' CREDENTIALS 'aws_access_key_id=s3cr3t;x=s3cr3t'",
        "COPY INTO t FROM @s CREDENTIALS = (AWS_KEY = 's3cr3t')",
        "SET s3_secret_access_key = 's3cr3t'",
        "SET s3_session_token TO 's3cr3t'",
        "read_csv('https://host/a.csv?X-Amz-Signature=s3cr3t&sig=s3cr3t')",
        '{"password": "s3cr3t"}',
        r'{"password": "a\" s3cr3t"}',
        """{'password': "a's3cr3t"}""",
        r"{'password': 'a\' s3cr3t'}",
        r'{"extra": "{\"password\": \"a\\\"s3cr3t\"}"}',
        "psql --password s3cr3t",
        "CREATE USER ann PASSWORD\n            's3cr3t'",
        "CREATE LOGIN ann WITH PASSWORD = N's3cr3t'",
        'CREATE USER ann PASSWORD "s3cr3t"',
        "CREATE USER ann PASSWORD $x$s3cr3t$x$",
        "CREATE USER ann IDENTIFIED BY s3cr3t",
        "CREATE USER ann IDENTIFIED WITH a_plugin BY 'a\\'s3cr3t'",
        "SET PASSWORD FOR ann = 's3cr3t'",
        "UPDATE users SET hash = PASSWORD('s3cr3t')",
        "password: s3cr3t",
        "UID=ann;PWD={a;s3cr3t}",
        "postgresql://ann@server:s3cr3t@db",
        "postgres://ann:123/s3cr3t@db",
        "fs.azure.account.key.acct.dfs.core.windows.net=s3cr3t",
        "read_csv('https://host/a.csv?key=s3cr3t&auth=s3cr3t')",
        "ATTACH 'host = db password = s3cr3t' AS pg",
        "{'Authorization': 'Token s3cr3t'}",
        "Authorization: Bearer s3cr3t.s3cr3t",
        "PASSWORD 's3cr3t, cut off before its closing quote",
    ],
)
def test_credentials_are_removed(text):
    assert "s3cr3t" not in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "SELECT password_hash, token FROM users u JOIN t ON u.token=t.token WHERE kind = 'secret'",
        "read_parquet('abfss://box@acct.dfs.core.windows.net/a')",
        "http://host:8080/users/ann@example.org",
        "hdfs://namenode:8020/user/ann@corp/a",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_the_value_of_a_secret_variable_is_removed_wherever_it_stands(monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_SALT", "pepper")
    assert redact("md5(email || 'pepper')") == "md5(email || '***')"


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        ("Could not convert string 'Ann O'Hara' to INT32", "Could not convert string '...' to INT32"),
        ('invalid input syntax for type integer: "Ann"', 'invalid input syntax for type integer: "..."'),
        ('Duplicate key "name: Ann" violates a constraint', 'Duplicate key "..." violates a constraint'),
        ('violates "pk"\nDETAIL:  Key (name)=(Ann) exists.', 'violates "pk"\nDETAIL: ...'),
        ("cannot parse:\nAnn b\n^\nExpected a number", "cannot parse:\n...\nExpected a number"),
        ('Malformed JSON. Input: "{Ann"', 'Malformed JSON. Input: "..."'),
        ("failed\n[parameters: ('Ann',\n 3)]", "failed\n[parameters: ...]"),
        ('can\'t find column "name"', 'can\'t find column "name"'),
        ("ModuleNotFoundError: No module named 'x'", "ModuleNotFoundError: No module named 'x'"),
    ],
)
def test_an_error_loses_the_data_that_it_quotes(error, kept):
    assert redact_error(error) == kept


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgres://ann:s3/cr3t@db:1/shop", "postgres://db:1/shop"),
        ("postgres://ann:s3#cr@3t@db/shop?user=a@b", "postgres://db/shop"),
        ("http://ann:s3cr3t@host/ann@example.org", "http://host/ann@example.org"),
        ("http://host:8080/ann@example.org", "http://host:8080/ann@example.org"),
        ("http://[::1]:8080/ann@example.org", "http://[::1]:8080/ann@example.org"),
    ],
)
def test_a_public_url_has_no_part_of_a_password(url, shown):
    assert public_url(url) == shown
