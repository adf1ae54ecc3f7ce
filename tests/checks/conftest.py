import pytest

from support.estate import Estate


class Checked(Estate):
    def rule(self, text, tags=""):
        self.toml = f"[tags]\n{tags}\n[[rules]]\n{text}"

    def found(self, dataset=None, kind="violations", **given):
        """Each dataset's message."""
        answer = self.ask("check", dataset, **given)
        assert answer["errors"] == []
        return {each["dataset"]: each["message"] for each in answer[kind]}


@pytest.fixture
def estate():
    return Checked()
