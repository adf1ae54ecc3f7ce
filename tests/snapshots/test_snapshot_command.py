"""`snapshot` as users call it, against a real collector."""

import json

import pytest

from lineage_emitters.cli.main import main


@pytest.fixture
def cli(shop, collector, tmp_path, monkeypatch, capsys):
    collector.start()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LINEAGE_EMITTERS_URL", collector.url)
    monkeypatch.setenv("LINEAGE_EMITTERS_HOME", str(tmp_path / "home"))

    def call(*arguments):
        collector.send(*shop.events)
        shop.events.clear()
        return main(["snapshot", *arguments]), "".join(capsys.readouterr())

    return call


def test_check_passes_until_what_ran_differs(cli, shop, tmp_path):
    assert cli("--check")[0] == 2
    assert cli() == (0, "lineage.snapshot is written: 3 datasets, 3 jobs.\n")
    file = tmp_path / "lineage.snapshot"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("--check") == (0, "lineage.snapshot matches what ran.\n")
    assert cli() == (0, "lineage.snapshot is up to date: 3 datasets, 3 jobs.\n")

    shop.load("id:int note", at=5)
    code, said = cli("--check")
    assert (code, said.splitlines()[:2]) == (
        1,
        ["  dataset postgres://db:5432/raw.orders", "-   column amount int"],
    )
    code, said = cli("--diff", "--json")
    assert (code, json.loads(said)["breaks"][0]["column"]) == (1, "spent")

    assert cli("newer")[0] == 0
    assert cli("--diff", "--to", "newer")[0] == 1
    assert cli("newer", "--diff", "--to", "lineage.snapshot")[0] == 0


def test_jobs_that_have_not_run_are_no_pass_unless_that_is_asked_for(cli, shop):
    cli()
    shop.load(at=5)
    since = ("--check", "--since", "2025-03-01T04:00")
    code, said = cli(*since)
    assert (code, "no run of them is known: score, total" in said) == (2, True)
    assert cli(*since, "--partial")[0] == 0


def test_the_file_keeps_its_scope_also_through_a_merge_conflict(cli, shop, tmp_path):
    assert cli("--only", "marts.*") == (2, "lineage-emitters: --only marts.* matches no dataset\n")
    assert cli("--only", "mart.*") == (0, "lineage.snapshot is written: 2 datasets, 1 job.\n")
    shop.run("other", (), "raw.other", 5)
    assert cli("--check")[0] == 0

    file = tmp_path / "lineage.snapshot"
    clean = file.read_text()
    file.write_text(clean.replace("\nend", "<<<<<<< HEAD\n=======\n>>>>>>> other\nend"))
    code, said = cli("--check")
    assert (code, "lineage.snapshot has merge-conflict marks" in said) == (2, True)
    assert (cli()[0], file.read_text()) == (0, clean)


def test_another_kind_of_file_is_not_overwritten(cli, tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    code, said = cli("notes.md")
    assert (code, "is no snapshot" in said, (tmp_path / "notes.md").read_text()) == (2, True, "mine")


def test_the_file_keeps_its_permissions_and_its_links(cli, shop, tmp_path):
    cli("real")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    shop.run("other", (), "raw.other", 5)
    assert cli("link") == (0, "link is written: 4 datasets, 4 jobs.\n")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "real").stat().st_mode & 0o777) == (True, 0o640)


def test_a_loop_of_links_is_no_traceback(cli, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert cli("--root", "loop")[0] == 0
    assert cli("loop/file")[0] == 2
    assert cli("--diff", "--dbt", "loop")[0] == 2
    assert main(["import", "dbt", "loop"]) == 2
