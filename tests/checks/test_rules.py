"""Rules as they are written, and the datasets that they are about."""

import pytest

from lineage_emitters.answers import Unanswerable
from lineage_emitters.config.entries import DeclarationError
from lineage_emitters.config.patterns import Pattern
from support.estate import table

STALE = 'fresh_within = "1s"'


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            'dataset = "a"\nnever_recieves = "pii"',
            "unknown key 'never_recieves'; did you mean 'never_receives'?",
        ),
        ('dataset = "a"\nfreshness = "1h"', "did you mean 'fresh_within'?"),
        (STALE, "[[rules]] 1: it needs dataset"),
        ('dataset = "a"', "it checks nothing"),
        ('dataset = "a"\nfresh_within = 60', "fresh_within must be a duration"),
        ('dataset = "a"\nready_by = "9 am"', "ready_by must be a time of day"),
        ('dataset = "a"\nready_by = "09:00"\ntimezone = "Berlin"', "did you mean 'Europe/Berlin'?"),
        ('dataset = "a"\nready_by = "09:00"\ndays = "weekdays"', "days must be days such as"),
        ('dataset = "a"\nrows = 2', "rows must be true, or the least change"),
        ('dataset = "a"\nnever_receives = []', "never_receives must list"),
        (f'dataset = "a"\n{STALE}\nallow_hashed = true', "allow_hashed means nothing without never_receives"),
        (f'dataset = "{"*a" * 21}"\n{STALE}', "more than 20 wildcards"),
    ],
)
def test_a_mistake_is_named(estate, text, error):
    estate.rule(text)
    with pytest.raises(DeclarationError) as raised:
        estate.setting()
    assert error in str(raised.value)


@pytest.mark.parametrize(
    ("pattern", "name", "address", "matches"),
    [
        ("ml.*", "shop.ML.features", "postgres://db:5432/shop.ML.features", True),
        ("ml.*", "shop.html.pages", "postgres://db:5432/shop.html.pages", False),
        ("ml.*", "shop.raw.a", "postgres://ml.corp:5432/shop.raw.a", False),
        ("postgres://ml.corp*/*", "shop.raw.a", "postgres://ml.corp:5432/shop.raw.a", True),
        ("s3://lake/raw/*", "raw/orders", "s3://lake/raw/orders", True),
        ("/data/*.csv", "/data/a.csv", "/data/a.csv", True),
        ("/data/*.csv", "/old/data/a.csv", "/old/data/a.csv", False),
        ("t[0]?", "s.t[0]x", "x/s.t[0]x", True),
    ],
)
def test_what_a_pattern_matches(pattern, name, address, matches):
    assert Pattern(pattern).matches(name, address) is matches


@pytest.mark.parametrize(
    ("rule", "tags", "error"),
    [
        (
            f'dataset = "ml.featurs"\n{STALE}',
            "",
            "'ml.featurs', which matches nothing; did you mean 'shop.ml.features'?",
        ),
        (f'dataset = ["ml.*", "mll.*"]\n{STALE}', "", "'mll.*', which matches nothing"),
        ('dataset = "ml.*"\nnever_receives = "pi"', 'pii = "raw.users.email"', "'pi'; did you mean 'pii'?"),
        (
            'dataset = "ml.*"\nnever_receives = "pii"',
            'pii = "raw.users.emial"',
            "no column; did you mean 'email'?",
        ),
        (
            'dataset = "ml.*"\nnever_receives = "pii"',
            'pii = "raw.user.email"',
            "did you mean 'shop.raw.users'?",
        ),
        (
            f'dataset = "ml.*"\n{STALE}',
            'unused = "*.phone"',
            "[tags] unused has '*.phone', which matches no column",
        ),
    ],
)
def test_a_rule_or_tag_that_matches_nothing_is_an_error(estate, rule, tags, error):
    estate.run("job", table("shop.raw.users", "id email"), table("shop.ml.features", "id"))
    estate.rule(rule, tags)
    (found,) = estate.ask("check")["errors"]
    assert error in found["message"]


def test_one_dataset_is_checked_alone_and_only_a_typo_of_its_name_bears_on_it(estate):
    estate.run("job", (), "ml.features ml.labels raw.users")
    names = ("ml.*", "ml.featurs", "ml.scores")
    estate.toml = "".join(f'[[rules]]\ndataset = "{name}"\n{STALE}\n' for name in names)
    answer = estate.ask("check", "features")
    assert [each["dataset"] for each in answer["violations"]] == ["ml.features"]
    assert [each["bears"] for each in answer["errors"]] == [True, False]
    assert {"message": "no rule is about raw.users", "bears": True} in estate.ask("check", "users")["errors"]


def test_a_pattern_passes_over_dropped_tables_and_a_name_does_not(estate):
    estate.run("job", (), "ml.kept ml.gone")
    estate.run("tidy", (), table("ml.gone", operation="DROP"), 2)
    estate.rule(f'dataset = "ml.*"\n{STALE}')
    assert list(estate.found()) == ["ml.kept"]
    estate.rule(f'dataset = "ml.gone"\n{STALE}')
    assert list(estate.found()) == ["ml.gone"]


def test_no_rules_and_an_unknown_kind_of_rule_are_refused(estate):
    with pytest.raises(Unanswerable, match="has no"):
        estate.ask("check")
    estate.rule(f'dataset = "*"\n{STALE}')
    with pytest.raises(Unanswerable, match="did you mean 'rows'"):
        estate.ask("check", rule="row")


def test_a_violation_can_carry_what_is_downstream_of_its_columns(estate):
    estate.run("a", table("raw", "id email"), table("ml.a", lineage={"x": "raw.email", "id": "raw.id"}))
    owned = {"ownership": {"owners": [{"name": "risk"}]}}
    estate.run("b", "ml.a", table("b", lineage={"x": "ml.a.x"}), job_facets=owned)
    estate.run("c", "ml.a", table("c", lineage={"id": "ml.a.id"}))
    estate.rule('dataset = "ml.a"\nnever_receives = "pii"\nowner = "privacy"', 'pii = "raw.email"')
    (violation,) = estate.ask("check", affected=1)["violations"]
    assert (violation["owners"], violation["affected"]["owners"]) == (["privacy"], ["risk"])
    assert [each["name"] for each in violation["affected"]["assets"]] == ["b"]


def test_the_same_holds_of_what_is_asked_and_of_a_name_in_a_list(estate):
    estate.run("job", (), "ml.kept ml.gone raw.unruled")
    estate.run("tidy", (), table("ml.gone", operation="DROP"), 2)
    estate.rule(f'dataset = "ml.*"\n{STALE}')
    assert list(estate.found("ml.*")) == list(estate.found("*")) == ["ml.kept"]
    assert list(estate.found("ml.gone")) == ["ml.gone"]
    estate.rule(f'dataset = ["ml.gone", "ml.k*"]\n{STALE}')
    assert list(estate.found()) == ["ml.gone", "ml.kept"]


@pytest.mark.parametrize(
    ("dataset", "given", "error"),
    [
        ("ml.*", {"rule": "rows"}, "no rule with rows is about a dataset that exists"),
        ("ml.*", {"rule": "rows", "dataset": "kept"}, "no rule with rows is about ml.kept"),
        ("ml.g*", {}, "no rule is about a dataset that exists"),
        ("ml.*", {"dataset": "ml.g*"}, "ml.g* has been dropped"),
        ("ml.*", {"dataset": "raw.*"}, "no rule is about raw.*"),
    ],
)
def test_to_have_checked_nothing_is_an_error(estate, dataset, given, error):
    estate.run("job", (), "ml.kept ml.gone raw.a raw.b")
    estate.run("tidy", (), table("ml.gone", operation="DROP"), 2)
    estate.rule(f'dataset = "{dataset}"\n{STALE}')
    assert estate.ask("check", **given)["errors"] == [{"message": error, "bears": True}]


def test_a_name_that_is_unknown_does_not_hide_what_another_violates(estate):
    estate.run("job", (), "ml.features")
    estate.rule(f'dataset = "ml.*"\n{STALE}')
    answer = estate.ask("check", ["nope", "features"])
    assert (len(answer["violations"]), answer["errors"]) == (
        1,
        [{"message": "no dataset is called nope", "bears": True}],
    )
    assert estate.ask("check", ["nope", "nada"])["violations"] == []
