"""The rules of docs/architecture.md."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import tierra
from tierra.cli.flags import with_flags
from tierra.cli.table import COMMANDS, options_of

PACKAGE = Path(tierra.__file__).parent
LAYERS = [
    ["example"],
    ["forward", "protocol", "audit", "fitting"],
    ["io"],
    ["report"],
    ["commands"],
    ["cli"],
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
LIBRARY = [path for path in PACKAGE.rglob("*.py") if path.parent.name != "cli" and path.name != "__main__.py"]


def imported_parts(path):
    """A value's convenience methods, as `Grid.write`, may reach up for the code that does their work."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    in_methods = {node for owner in classes for node in ast.walk(owner)}
    for node in set(ast.walk(tree)) - in_methods:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tierra."):
            yield node.module.split(".")[1]


def test_imports_run_one_way_and_the_jobs_are_independent():
    wrong = []
    for path in set(LIBRARY) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0]
        allowed = {own, *(name for name in RANK if RANK[name] < RANK.get(own, 0))}
        wrong += [(path.name, name) for name in imported_parts(path) if name in RANK and name not in allowed]
    assert wrong == []


def test_the_library_spells_no_flag_and_its_advice_names_real_ones():
    flags = {f"--{option.name}" for command in COMMANDS.values() for option in options_of(command)}
    advised = set()
    for path in LIBRARY:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in set(ast.walk(tree)) - docstrings:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert not flags & set(re.findall(r"--[a-z-]+", node.value)), path
                advised |= set(re.findall(r"--[a-z-]+", with_flags(node.value))) - set(node.value.split())
    assert "--columns" in advised
    assert advised <= flags


@pytest.mark.parametrize(
    "name", [name for name in tierra.__all__ if name[0].islower() and name not in ("example", "kernels")]
)
def test_public_functions_describe_their_parameters_and_refusals(name):
    function = getattr(tierra, name)
    missing = [
        key for key in function.__annotations__ if key != "return" and f"{key}: " not in function.__doc__
    ]
    assert missing == []
    assert "Raises:" in function.__doc__


def test_every_public_signature_can_be_inspected():
    public = [getattr(tierra, name) for name in tierra.__all__] + list(vars(tierra.kernels).values())
    members = [member for owner in filter(inspect.isclass, public) for member in vars(owner).values()]
    signatures = [str(inspect.signature(one)) for one in filter(inspect.isfunction, public + members)]
    assert any("Figure" in signature for signature in signatures)
