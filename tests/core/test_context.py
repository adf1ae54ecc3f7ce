import pytest

from lineage_emitters.context import runs
from lineage_emitters.context.code import Memo, deployed_checkout, find_checkout
from lineage_emitters.context.commits import MAX_BYTES, Authorship, authorship
from lineage_emitters.model import Parent, RunRef
from support.hosts import git, write_project

TASK = RunRef(id="0190a3f2-7c00-7000-8000-000000000001", namespace="a/b", job="dag.task")
DAG = RunRef(id="0190a3f2-7c00-7000-8000-000000000002", namespace="a/b", job="dag")
PARENT = Parent(run=TASK, root=DAG)


def test_a_parent_survives_each_way_of_passing_it():
    assert runs.find_parent(runs.to_environment(PARENT)) == PARENT
    assert runs.find_parent({}, runs.to_spark_conf(PARENT)) == PARENT
    assert runs.find_parent({"OPENLINEAGE_PARENT_ID": f"a/b/dag.task/{TASK.id}"}) == Parent(
        run=TASK, root=TASK
    )


@pytest.mark.parametrize("context", ["{", "[]", '{"parent": {"run": {"runId": "7"}, "job": {}}}'])
def test_a_parent_that_cannot_be_read_gives_a_warning_and_no_parent(context, problems):
    assert runs.find_parent({"OPENLINEAGE_CONTEXT": context}) is None
    assert problems.pop("parent") == 1


def version(path, **options):
    return find_checkout(path, **options).version_of(path)


def test_the_commit_the_path_and_whether_files_were_modified(tmp_path):
    commit, file = write_project(tmp_path, {"dags/a.py": "1"}), tmp_path / "dags/a.py"
    (tmp_path / "untracked").touch()
    clean = version(file)
    assert (clean.commit, clean.path, clean.url, clean.modified) == (
        commit,
        "dags/a.py",
        file.as_uri(),
        False,
    )
    file.write_text("2")
    assert version(file).modified is True


def test_packed_refs_and_linked_work_trees_are_read_without_git(tmp_path, monkeypatch):
    commit = write_project(tmp_path / "main", {"a.py": "1"})
    git(tmp_path / "main", "worktree", "add", "-b", "fix", "../linked")
    git(tmp_path / "main", "pack-refs", "--all")
    monkeypatch.setenv("PATH", "")
    found = version(tmp_path / "linked/a.py")
    assert (found.commit, found.branch, found.modified) == (commit, "fix", None)


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://ann:token@git.example/a/b.git", "https://git.example/a/b.git"),
        ("git@git.example:a/b.git", "ssh://git.example/a/b.git"),
    ],
)
def test_a_remote_is_given_without_its_credentials(tmp_path, remote, url):
    write_project(tmp_path, {"a.py": "1"})
    git(tmp_path, "remote", "add", "origin", remote)
    assert version(tmp_path / "a.py").url == url


def test_code_without_a_repository_has_a_commit_only_if_one_is_named(tmp_path, monkeypatch):
    assert find_checkout(tmp_path / "a.py") is None
    assert deployed_checkout(tmp_path, "a" * 40, None).version_of(tmp_path / "a.py").commit == "a" * 40
    assert deployed_checkout(tmp_path, "2025-03-01", None) is None
    monkeypatch.setenv("LINEAGE_EMITTERS_COMMIT", "b" * 40)
    assert version(tmp_path / "a.py").commit == "b" * 40


def test_gits_answer_is_shared_only_within_a_run_and_while_the_file_is_as_it_was(tmp_path):
    write_project(tmp_path / "project", {"a.py": "1", "b.py": "1"})

    def modified(run):
        return version(tmp_path / "project" / "a.py", memo=Memo(tmp_path / "home", run)).modified

    assert modified("first") is False
    (tmp_path / "project" / "b.py").write_text("22")
    assert (modified("first"), modified("second"), modified("second")) == (False, True, True)
    git(tmp_path / "project", "checkout", "b.py")
    assert modified("third") is False
    (tmp_path / "project" / "a.py").write_text("22")
    assert modified("third") is True


def commit_in(folder, message, author="Zoë <zoe@localhost>", *settings):
    (folder / "message").write_bytes(message if isinstance(message, bytes) else message.encode())
    git(
        folder,
        *settings,
        "commit",
        "-q",
        "--allow-empty",
        "--no-gpg-sign",
        "--author",
        author,
        "-F",
        "message",
    )
    return git(folder, "rev-parse", "HEAD")


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
@pytest.mark.parametrize("by_offset", ["true", "false"])
def test_authors_and_subjects_are_read_without_git_loose_or_packed(tmp_path, monkeypatch, hashes, by_offset):
    git(tmp_path, "init", f"--object-format={hashes}")
    body = "\n".join(f"Line {number} of a body that makes git store differences." for number in range(40))
    expected = {commit_in(tmp_path, f"Fix {n}\n\n{body}"): Authorship("Zoë", f"Fix {n}") for n in range(6)}

    def found():
        with monkeypatch.context() as patch:
            patch.setenv("PATH", "")
            return {commit: authorship(tmp_path / ".git", commit) for commit in expected}

    assert found() == expected
    git(tmp_path, "-c", f"repack.useDeltaBaseOffset={by_offset}", "repack", "-adf")
    assert "chain length = 1" in git(tmp_path, "verify-pack", "-v", *tmp_path.glob(".git/objects/pack/*.idx"))
    assert not list(tmp_path.glob(".git/objects/??/*"))
    assert found() == expected


def test_the_author_is_found_from_a_bundles_bare_repository_and_from_a_clone_that_borrows(tmp_path):
    commit = write_project(tmp_path / "main", {"a.py": "1"})
    git(tmp_path, "clone", "--bare", "--no-local", "main", "bare")
    git(tmp_path, "clone", "--shared", "bare", "borrower")
    deployed = deployed_checkout(tmp_path / "copy", commit, tmp_path / "bare").version_of(tmp_path / "a.py")
    for found in (deployed, version(tmp_path / "borrower/a.py", run_git=False)):
        assert (found.author, found.subject, found.modified) == ("test", "Add the project", None)


def test_an_address_is_no_name_and_a_commit_is_read_in_its_own_encoding(tmp_path):
    git(tmp_path, "init")
    commit = commit_in(tmp_path, b"Caf\xe9", "zoe@host <zoe@host>", "-c", "i18n.commitEncoding=ISO-8859-1")
    assert authorship(tmp_path / ".git", commit) == Authorship("zoe", "Café")


def test_a_commit_that_is_huge_damaged_or_absent_has_no_author(tmp_path):
    git(tmp_path, "init")
    huge, plain = commit_in(tmp_path, "Huge\n\n" + "x" * 2 * MAX_BYTES), commit_in(tmp_path, "Plain")
    assert authorship(tmp_path / ".git", huge) == authorship(tmp_path / ".git", "a" * 40) == Authorship()
    git(tmp_path, "repack", "-ad")
    for suffix, size in (("pack", 14), ("idx", 1040), ("idx", 0)):
        (file,) = tmp_path.glob(f".git/objects/pack/*.{suffix}")
        file.chmod(0o600)
        file.write_bytes(file.read_bytes()[:size])
        found = version(tmp_path / "a.py", run_git=False)
        assert (found.commit, found.author, found.subject) == (plain, None, None)
