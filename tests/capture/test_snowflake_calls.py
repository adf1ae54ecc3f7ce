"""Snowflake's asynchronous statements, without its connector."""

from types import SimpleNamespace

from lineage_emitters.capture.recording import Recording
from lineage_emitters.capture.snowflake.calls import waiting


def test_statements_are_still_awaited_after_our_connections_make_room_for_profiles():
    recording, ends = Recording(), []
    for query_id in ("heard", "unheard"):
        waiting(recording).add(query_id, SimpleNamespace(ended=ends.append))

    recording.close_resources()
    waiting(recording).hear("heard", "SUCCESS")
    recording.lineage()

    assert ends == ["SUCCESS", None]
