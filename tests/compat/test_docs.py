"""What the docs show works: their commands, their settings and their links."""

import json
import os
import re
import shlex
import shutil
from datetime import datetime, timezone

import pytest

from lineage_emitters import config
from lineage_emitters.cli.main import main, new_parser
from lineage_emitters.config import declarations
from support import ROOT
from support.estate import BEGINNING, Estate, table

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# They need a port or a host's files, so here they are only parsed. tests/collector and tests/dbt run them.
ELSEWHERE = ("serve", "import dbt")
TOML = """
[tags]
pii = ["raw.payments.amount"]
[[rules]]
dataset = "ml.*"
fresh_within = "1d"
[[sources]]
name = "airflow/shop"
every = "1d"
"""


def blocks(page, languages):
    return re.findall(rf"^ *```(?:{languages})\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    shown = [line for text in blocks(page, "text") for line in text.splitlines() if line.startswith("$ ")]
    for line in (*"".join(blocks(page, "sh")).replace("\\\n", "").splitlines(), *shown):
        if found := re.search(r"(?:^|[ (])lineage-emitters ([^&|)]*)", line):
            yield found[1]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With all that the examples name."""
    estate, now = Estate(), (datetime.now(timezone.utc) - BEGINNING).total_seconds() / 3600
    day = {"lineageEmitters_slice": {"partitions": [{"day": "2025-03-01"}]}}
    estate.run(
        "load", (), table("raw.payments", "amount") | {"outputFacets": day}, now - 2, source="airflow/shop"
    )
    for name in ("ml.features", "analytics.payment_scores"):
        estate.run(name, "raw.payments", table(name, lineage={"score": "raw.payments.amount"}), now - 1)
    events = "".join(json.dumps(each) + "\n" for each in estate.events)
    files = dict.fromkeys(("scanned.jsonl", "official.jsonl", "home/journal/v1/00000001.jsonl"), events)
    files |= {
        "lineage.toml": TOML,
        "load.sql": "CREATE TABLE b AS FROM a",
        "schemas.json": '{"a": {"x": "int"}}',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "DIR").mkdir()
    shutil.copy(ROOT / "tests" / "compat" / "1.spark.jsonl", tmp_path / "DIR" / "lineage-emitters-1.jsonl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "home"))


@pytest.mark.parametrize("page", [each for each in PAGES if any(commands(each))], ids=lambda it: it.name)
def test_the_commands_of_a_page_run_in_turn(page, folder, capsys):
    for command in commands(page):
        arguments = shlex.split(os.path.expandvars(command), comments=True)
        if command.startswith(ELSEWHERE):
            new_parser().parse_args(arguments)
        else:
            assert main(arguments) in (0, 1), (command, capsys.readouterr().err)


def test_each_example_of_the_settings_file_is_accepted(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert len(examples) > 10
    for text in examples:
        (tmp_path / "lineage.toml").write_text(text)
        settings = config.load({}, tmp_path)
        assert settings.errors == (), text
        declarations.parse(settings.graph_entries)


def anchors(page):
    headings = re.findall(
        r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE
    )
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_each_link_leads_somewhere_and_the_readme_to_each_page():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append((page.name, target, anchor))
    assert broken == []
    index = (ROOT / "README.md").read_text()
    assert [each.name for each in PAGES if f"{each.relative_to(ROOT)})" not in index] == ["README.md"]
