"""What users' programs can rely on, read from the code, as lines."""

import argparse
import ast
import inspect
from unittest import mock

import lineage_emitters
from lineage_emitters.answers.desk import QUESTIONS
from lineage_emitters.cli import import_
from lineage_emitters.cli.main import new_parser
from lineage_emitters.collector import routes as collector
from lineage_emitters.config import Settings, settings
from support import ROOT


def _parameters(function):
    listed = inspect.signature(function).parameters.values()
    for at, each in enumerate(it for it in listed if it.name != "self"):
        place = f"#{at + 1}" if each.kind is each.POSITIONAL_OR_KEYWORD else each.kind.name.lower()
        yield f"{each.name} {place}" + " required" * (each.default is each.empty and "var" not in place)


def python():
    for name in lineage_emitters.__all__:
        thing = getattr(lineage_emitters, name)
        yield name
        members = vars(thing).items() if inspect.isclass(thing) else [("", thing)] * callable(thing)
        for key, member in members:
            if key == "__init__" or not key.startswith("_"):
                yield f"{name}.{key}".rstrip(".")
                if inspect.isfunction(member):
                    yield from (f"{name}.{key}".rstrip(".") + f"({each})" for each in _parameters(member))


def airflow():
    """From the text, since these modules import Airflow."""
    for module in ("gate", "macros"):
        source = (ROOT / "airflow_plugin" / "lineage_emitters_airflow" / f"{module}.py").read_text()
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_"):
                yield f"{module}.{node.name}"
                calls = [
                    it for it in (node, *node.body) if getattr(it, "name", "") in (node.name, "__init__")
                ]
                for call in (it for it in calls if isinstance(it, ast.FunctionDef)):
                    names = [it.arg for it in (*call.args.args, *call.args.kwonlyargs) if it.arg != "self"]
                    yield from (f"{module}.{node.name}({each})" for each in names)


def keys():
    """Of lineage.toml and the environment."""
    return {*settings.OPTIONS, *settings.GRAPH_KEYS, "sources"}


def commands():
    """Each with its flags."""

    def walk(parser, path):
        flags = {flag for each in parser._actions for flag in each.option_strings} - {"-h", "--help"}
        yield " ".join(path), flags
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for name, each in action.choices.items():
                    yield from walk(each, [*path, name])

    found = dict(walk(import_._hosts_parser("import"), ["import"])) | dict(walk(new_parser(), []))
    return {command: flags for command, flags in found.items() if command}


def routes():
    """Each as its method and path. Those of the page are its own affair."""
    with mock.patch.object(collector, "Starlette") as app:
        collector.Collector(Settings(), mock.Mock(), mock.Mock(), None)
    return {
        (method, each.path)
        for each in app.call_args.kwargs["routes"]
        for method in each.methods - {"HEAD"}
        if each.path.startswith(("/api/", "/metrics", "/health"))
    }


def json_keys(value, path=""):
    if isinstance(value, dict):
        for key, each in value.items():
            yield f"{path}.{key}"
            yield from json_keys(each, f"{path}.{key}") if path.count(".") < 1 else ()
    elif isinstance(value, list):
        for each in value:
            yield from json_keys(each, f"{path}[]")


def lines():
    schemas = (ROOT / "src" / "lineage_emitters" / "events" / "schemas").glob("*.json")
    return {
        *(f"python {each}" for each in python()),
        *(f"airflow {each}" for each in airflow()),
        *(f"setting {each}" for each in keys()),
        *(f"command {name} {flag}".strip() for name, flags in commands().items() for flag in ("", *flags)),
        *(f"route {method} {path}" for method, path in routes()),
        *(f"route GET /api/v1/{name}?{each}" for name, (_, names) in QUESTIONS.items() for each in names),
        *(f"facet {each.stem}" for each in schemas),
    }
