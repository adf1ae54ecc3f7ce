import pytest

from lineage_emitters_airflow.source import without_arguments


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("mysql -u bob -pX1 shop", "mysql -u *** -p*** ***"),
        ("sqlplus scott/X1@db @load.sql", "sqlplus *** ***"),
        ("DB_PASS='X1 X1' python jobs/load.py --day={{ ds }}", "DB_PASS=*** python jobs/load.py --day=***"),
        ('curl -H "X-Api-Key: X1; a" {{ params.url }} | jq', "curl -H *** {{ params.url }} | jq"),
        ("cd $HOME && \\\n  ./run.sh \\\n X1 > X1 # X1", "cd $HOME && \\\n  ./run.sh \\\n *** > ***"),
        ("echo {{ 'X1' | upper }}\nlogin <<END\nX1\nEND", "echo ***\nlogin << ***"),
        ("keys=(\nX1\n)\necho 'a\nX1", "keys=***(\n***\n)\necho ***"),
    ],
)
def test_a_command_is_sent_without_the_words_that_may_be_secrets(command, shown):
    assert without_arguments(command) == shown
