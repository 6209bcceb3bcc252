"""Readies the interpreter to be frozen. A running agent has no files, so whatever it needs of them is loaded now."""

import ast
import contextlib
import gc
import importlib
import importlib.util
import linecache
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import PathFinder
from types import ModuleType

# What the standard library imports only once it is called.
_LATE = """_colorize _strptime _suggestions annotationlib base64 copy copyreg difflib hashlib heapq keyword locale
    textwrap tokenize unicodedata warnings weakref encodings.ascii encodings.cp1252 encodings.idna encodings.latin_1
    encodings.punycode encodings.unicode_escape encodings.utf_16 encodings.utf_8_sig"""
# The folders of the agent and of its dependencies, as componentize-py names them.
SOURCES, PACKAGES = "/0/", "/1/"


class _Frozen:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        message = f"No module named '{name}' was loaded when the agent was built; import it in src/agent.py"
        raise ModuleNotFoundError(message, name=name)


def _imports(module: ModuleType, source: str) -> Iterator[str]:
    """The modules that the functions of `module` import."""
    functions = (
        node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    for node in (node for function in functions for node in ast.walk(function)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _load(name: str) -> None:
    # One that cannot be imported fails again where the agent asks for it, if it ever does.
    with contextlib.suppress(Exception):
        importlib.import_module(name)


def freeze() -> None:
    for name in _LATE.split():
        _load(name)
    seen: set[str] = set()
    while unseen := sorted(sys.modules.keys() - seen):
        seen.update(unseen)
        for module in filter(None, map(sys.modules.get, unseen)):
            path = str(getattr(module, "__file__", ""))
            if path.startswith((SOURCES, PACKAGES)) and path.endswith(".py"):
                with open(path, "rb") as file:
                    source = importlib.util.decode_source(file.read())
                for name in _imports(module, source):
                    _load(name)
                if path.startswith(SOURCES):
                    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    if "asyncio" in sys.modules:
        importlib.import_module("remit._loop")
    # Tracebacks make do with the lines that are kept, and ask the host for no file.
    vars(linecache).update(checkcache=lambda *_: None, updatecache=lambda *_: [])
    # Placing carets means parsing fragments, and for each syntax error Python looks for a file.
    vars(traceback).update(_extract_caret_anchors_from_line_segment=lambda _: None)
    traceback.StackSummary._should_show_carets = lambda *_: False  # type: ignore[attr-defined]
    gc.collect()
    # A collection would otherwise write to every page that holds an object, in each run.
    gc.freeze()


def seal() -> None:
    sys.meta_path[:] = [*(finder for finder in sys.meta_path if finder is not PathFinder), _Frozen]
