"""Environments of a test's own, outside the checkout."""

import json
import subprocess

from support import ROOT


def uv(*arguments):
    done = subprocess.run([ROOT / ".venvs/uv/bin/uv", "--quiet", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed(venv):
    """Each package's version."""
    listed = json.loads(uv("pip", "list", "--python", venv, "--format", "json"))
    return {each["name"]: each["version"] for each in listed}
