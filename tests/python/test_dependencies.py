"""Every library that the source imports is declared in pyproject.toml, and not left to come with another."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support.daemon import ROOT

NOT_LIBRARIES = {"epicd", "_typeshed", *sys.stdlib_module_names}


def normalized(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_a_dependency_or_in_an_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [one for name, extra in project["optional-dependencies"].items() if name != "dev" for one in extra]
    declared = set(map(normalized, project["dependencies"] + extras))
    available = {
        package
        for package, distributions in packages_distributions().items()
        if declared.intersection(map(normalized, distributions))
    }
    undeclared = {
        package: str(path.relative_to(ROOT))
        for path in (ROOT / "runtime").rglob("*.py")
        for package in imported_packages(path)
        if package not in NOT_LIBRARIES and package not in available
    }
    assert undeclared == {}
