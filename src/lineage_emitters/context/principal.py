"""Who runs this process, and where."""

from __future__ import annotations

import getpass
import os
import socket

from lineage_emitters.model import Principal


def find_principal(*, behind_sudo: bool = True) -> Principal:
    """`behind_sudo`: name whoever called sudo, and not the user that they became."""
    try:
        user = (behind_sudo and os.environ.get("SUDO_USER")) or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = f"uid {os.getuid()}"
    return Principal(user=user, host=socket.gethostname())
