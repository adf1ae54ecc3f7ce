"""The code of a Bash or Python task, without the values that may be secrets or data."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from contextlib import suppress
from typing import Any

from lineage_emitters.events.runs import MAX_SQL
from lineage_emitters.redaction import MASK

_TEMPLATE = r"\{\{.*?\}\}|\{%.*?%\}"
_SHELL_TOKEN = re.compile(
    r"(?P<comment>\#[^\n]*)|(?P<document><<.*)|(?P<space>(?:[ \t\r]|\\\n)+)"
    r"|(?P<end>[\n;|&]+)|(?P<sign>[<>()])"
    rf"""|(?:{_TEMPLATE}|'[^']*'?|"(?:\\.|[^"\\])*"?|\\.?|[^\s;|&<>()])+""",
    re.DOTALL,
)
_HARMLESS = re.compile(r"\{\{ *[\w.]+ *\}\}|\$\{?[A-Z_]\w*\}?|[\w./-]+\.(?:py|sh|sql|jar|R)")
_OPTION = re.compile(r"--[a-z-]+|-\w")
_LEAD = re.compile(r"--[a-z-]+=|-\w|")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PROGRAM = re.compile(r"[\w./-]+")


class _WithoutLiterals(ast.NodeTransformer):
    """A function's literals include the values that it binds, and too often a password."""

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        is_data = isinstance(node.value, str | bytes | float) or (
            type(node.value) is int and node.value > 999
        )
        return ast.Constant(MASK) if is_data else node


def without_arguments(command: str) -> str:
    """Only programs, scripts and the names of options and variables. Any other word may be a password."""
    kept, is_first, depth = [], True, 0
    for token in _SHELL_TOKEN.finditer(command[:MAX_SQL]):
        word, kind = token[0], token.lastgroup
        if kind:
            depth += (word == "(") - (word == ")")
            is_first = (is_first and kind != "sign") or (kind == "end" and not depth)
            kept.append({"comment": "", "document": f"<< {MASK}"}.get(kind, word))
        elif is_first and (assignment := _ASSIGNMENT.match(word)):
            kept.append(assignment[0] + MASK)
        else:
            is_shown = (
                _HARMLESS.fullmatch(word)
                or _OPTION.fullmatch(word)
                or (is_first and _PROGRAM.fullmatch(word))
            )
            lead = _LEAD.match(word)
            kept.append(word if is_shown else (lead[0] if lead else "") + MASK)
            is_first = False
    return "".join(kept).strip()


def code_of(task: Any) -> tuple[str, str] | None:
    """A command is taken as its template, so that nothing from a connection or a variable is in it."""
    if callable(function := getattr(task, "python_callable", None)):
        with suppress(OSError, TypeError, SyntaxError, ValueError, RecursionError):
            if len(code := inspect.getsource(function)) <= MAX_SQL:
                return "python", ast.unparse(_WithoutLiterals().visit(ast.parse(textwrap.dedent(code))))
        return None
    original = task.dag.task_dict.get(task.task_id)
    command = getattr(original, "bash_command", None) if original is not task else None
    return ("bash", without_arguments(command)) if isinstance(command, str) else None
