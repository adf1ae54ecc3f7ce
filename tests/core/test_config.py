from datetime import timedelta

import pytest

from lineage_emitters import config

FILE = 'url = "http://file:5000"\nnamespace = "prod"\n\n[aliases]\n"postgres://a:1" = "postgres://b:2"\n'


def load(folder, text=None, **environ):
    if text is not None:
        (folder / "lineage.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return config.load(environ, folder)


def test_the_environment_beats_the_file_which_beats_openlineages_variables(tmp_path):
    theirs = {
        "OPENLINEAGE_URL": "http://theirs",
        "OPENLINEAGE_NAMESPACE": "theirs",
        "OPENLINEAGE_API_KEY": "key",
    }
    settings = load(tmp_path, FILE, LINEAGE_EMITTERS_URL="http://ours", **theirs)
    assert (settings.url, settings.namespace, settings.api_key) == ("http://ours", "prod", "key")
    assert settings.origins["namespace"] == f"{tmp_path}/lineage.toml: namespace"


def test_the_nearest_file_upwards_is_used_and_its_home_is_relative_to_it(tmp_path):
    (tmp_path / "lineage.toml").write_text('home = "state"')
    (tmp_path / "a/b").mkdir(parents=True)
    assert load(tmp_path / "a/b").home == tmp_path / "state"


@pytest.mark.parametrize(
    "saved",
    [
        FILE.encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("\n", "\r\n"),
        FILE.replace("\n", "\n\n"),
        FILE.replace("url", "URL").replace("[aliases]", "[Aliases]"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, FILE)


@pytest.mark.parametrize(
    ("text", "environ", "error"),
    [
        ("ulr = 'http://a'", {}, "unknown setting 'ulr'; did you mean 'url'?"),
        ("api_key = 'k'", {}, "set LINEAGE_EMITTERS_API_KEY"),
        ("url = http://a", {}, "line 1"),
        ("aliases = 3", {}, "aliases must be a table"),
        (None, {"LINEAGE_EMITTERS_JOURNAL": "maybe"}, "LINEAGE_EMITTERS_JOURNAL must be true or false"),
        (
            None,
            {"LINEAGE_EMITTERS_URL": "http://ann:hunter22@host:port"},
            "LINEAGE_EMITTERS_URL must be an http",
        ),
        (None, {"LINEAGE_EMITTERS_CONFIG": "/no/such.toml"}, "cannot read /no/such.toml: No such file"),
    ],
)
def test_a_mistake_is_named_and_not_raised(tmp_path, text, environ, error):
    (found,) = load(tmp_path, text, **environ).errors
    assert error in found
    assert "hunter22" not in found


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("transport: {url: 'http://a'}", "must be a section with a type"),
        ("transport: {type: kafka, topic: t}", "kafka needs config"),
        ("transport: {type: http, url: 'http://a', endpoint: 'http://['}", "url or endpoint must be"),
        ("transport:\n\tapiKey: hunter22", "not valid YAML at line 2"),
        ("transport: &a {type: composite, transports: [*a]}", "more than 16 destinations"),
    ],
)
def test_a_mistake_in_openlineage_yml_is_named_and_events_wait(tmp_path, text, error):
    (tmp_path / "openlineage.yml").write_text(text)
    settings = load(tmp_path)
    assert (error in settings.errors[0], "hunter22" in settings.errors[0], settings.unaddressed) == (
        True,
        False,
        True,
    )


def test_openlineage_yml_reads_whatever_its_letter_case_and_line_ends(tmp_path):
    (tmp_path / "openlineage.yml").write_bytes(
        "transport:\r\n  type: HTTP\r\n  url: http://a\r\n".encode("utf-8-sig")
    )
    assert load(tmp_path).transports == ({"type": "http", "url": "http://a"},)


def test_a_mistake_in_a_privacy_setting_errs_on_the_private_side(tmp_path):
    assert load(tmp_path, "sql_text = 'maskd'").sql_text == "off"


@pytest.mark.parametrize(
    ("text", "seconds"), [("15m", 900), ("15 min", 900), ("1h30m", 5400), ("2W", 1_209_600)]
)
def test_durations(text, seconds):
    assert config.parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "15", "0s", "3 fortnights", "9999999w", "-1m"])
def test_bad_durations(text):
    with pytest.raises(ValueError, match="must be"):
        config.parse_duration(text)


def test_airflows_section_names_the_backend_for_whatever_runs_beside_it(tmp_path):
    transport = '{"type": "http", "url": "http://airflows/a%%20b"}'
    (tmp_path / "airflow.cfg").write_text(f"[openlineage]\r\ndisabled = true\r\ntransport = {transport}\r\n")
    (tmp_path / "named.yml").write_text("transport: {type: http, url: 'http://named'}")

    def url(**environ):
        settings = load(tmp_path, AIRFLOW_HOME=str(tmp_path), OPENLINEAGE_URL="http://theirs", **environ)
        assert (settings.errors, settings.disabled) == ((), False)
        return settings.transports[0]["url"]

    assert url() == "http://airflows/a%20b"
    assert url(AIRFLOW__OPENLINEAGE__CONFIG_PATH=str(tmp_path / "named.yml")) == "http://named"
    assert url(LINEAGE_EMITTERS_URL="http://ours") == "http://ours"


def test_a_bad_transport_in_airflows_section_is_named_and_events_wait(tmp_path):
    settings = load(tmp_path, AIRFLOW__OPENLINEAGE__TRANSPORT="{'apiKey': 'hunter22'")
    assert settings.errors == ("Airflow's [openlineage] section: transport is not valid JSON",)
    assert settings.unaddressed


@pytest.mark.parametrize(
    "given",
    [{"LINEAGE_EMITTERS_VARIABLES": "A, B"}, {"OPENLINEAGE__FACETS__ENVIRONMENT_VARIABLES": '["A", "B"]'}],
)
def test_variables_to_send_can_be_listed_either_way(tmp_path, given):
    assert load(tmp_path, **given).variables == ("A", "B")


@pytest.mark.parametrize("regex", ["a{99999999999}", "(" * 5_000], ids=["large", "deep"])
def test_a_filter_that_is_too_much_to_compile_is_named_and_not_raised(tmp_path, regex):
    (error,) = load(tmp_path, OPENLINEAGE__FILTERS=f'[{{"type": "regex", "regex": "{regex}"}}]').errors
    assert "filter 1 needs" in error
