"""Snowflake's asynchronous statements and our own login, without its connector."""

from types import SimpleNamespace

import pytest

from lineage_emitters.capture.recording import Recording
from lineage_emitters.capture.snowflake.calls import waiting
from lineage_emitters.capture.snowflake.logins import Login
from lineage_emitters.capture.snowflake.side import Side


def test_statements_are_still_awaited_after_our_connections_make_room_for_profiles():
    recording, ends = Recording(), []
    for query_id in ("heard", "unheard"):
        waiting(recording).add(query_id, SimpleNamespace(ended=ends.append))

    recording.close_resources()
    waiting(recording).hear("heard", "SUCCESS")
    recording.lineage()

    assert ends == ["SUCCESS", None]


@pytest.mark.parametrize(("known", "given"), [({"platform_detection_timeout_seconds": None}, 0), ({}, None)])
@pytest.mark.parametrize("arguments", [{"user": "ann"}, {"config": SimpleNamespace(user="ann")}])
def test_our_own_login_is_tagged_and_asks_no_metadata_service(arguments, known, given):
    logins, before = [], repr(arguments)

    def refuse(self, config=None, **arguments):
        logins.append(vars(config) if config else arguments)
        raise ConnectionError

    kind = type("Connection", (), {"__init__": refuse, **known})
    Side(Login(kind, arguments, 0, "oauth"), None, Recording()).ask("SHOW STAGES")

    (login,) = logins
    assert (login["user"], login["session_parameters"]) == ("ann", {"QUERY_TAG": "lineage-emitters"})
    assert (login.get("platform_detection_timeout_seconds"), repr(arguments)) == (given, before)
