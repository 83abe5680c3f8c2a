"""From a name in a flow to a `@tool` function. A flow is data, so naming must not run arbitrary code."""

import ast
import importlib
import sys
import sysconfig
import threading
import traceback
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from perdure.config import Config
from perdure.errors import InvalidError, suggest
from perdure.tools.decorator import declaration_of
from perdure.tools.files import file_tools
from perdure.tools.function import Tool

INSTALLED = [sysconfig.get_path(kind) for kind in ("purelib", "platlib")]

_importing = threading.RLock()


def find_tool(name: str, config: Config) -> Tool:
    module_name, _, function_name = name.rpartition(".")
    if not module_name or not all(part.isidentifier() for part in name.split(".")):
        raise _unknown(name, "A Python tool is named module.function, as in activities.billing.refund.")
    if module_name == "perdure.files":
        members = file_tools(config)
    else:
        with _importing:
            members = dict(vars(_module(name, module_name, config)))
    if declaration := declaration_of(members.get(function_name)):
        return Tool(name, members[function_name], declaration)
    if callable(members.get(function_name)):
        raise _unknown(name, "Only a function marked @tool can be named in a flow.")
    known = [f"{module_name}.{member}" for member, value in members.items() if declaration_of(value)]
    hint = suggest(name, known) or f"'{module_name}' holds no such @tool function."
    raise _unknown(name, f"{hint} A worker or a server sees a new one once it is restarted.")


def _module(name: str, module_name: str, config: Config) -> ModuleType:
    root = config.root.resolve()
    source = _project_file(root, module_name)
    if source and _within(source, [(root / config.files.folder).resolve()]):
        raise _unknown(name, "It is in the files folder, which flows can write to. Keep tools apart from that.")
    for loaded in (sys.modules.get(module_name), sys.modules.get("__main__") if source else None):
        if loaded and (source is None or _file_of(loaded) == source.resolve()):
            return loaded
    try:
        if source and _marks_tools(source):
            _prefer_project(name, root, module_name.partition(".")[0])
            return importlib.import_module(module_name)
        if any(f"{module_name}.".startswith(f"{package}.") for package in config.tools.packages):
            if module_name.endswith(".__main__"):
                raise _unknown(name, "A package's __main__ is a program, and is never imported.")
            return importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        if isinstance(error, InvalidError) and error.code == "unknown_tool":
            raise
        raise _unknown(name, f"Importing '{module_name}' failed{_cause(error, root)}") from None
    if source:
        raise _unknown(name, f"{source.relative_to(root)} marks no function with @tool, so it was not imported.")
    raise _unknown(name, f"The project has no {module_name.replace('.', '/')}.py. {_nearby(root, name)}")


def _project_file(root: Path, module_name: str) -> Path | None:
    parts = module_name.split(".")
    try:
        if any(root.joinpath(*parts[:depth], "pyvenv.cfg").exists() for depth in range(1, len(parts) + 1)):
            return None
        stem = root.joinpath(*parts)
        return next((file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()), None)
    except OSError:
        return None


def _marks_tools(source: Path) -> bool:
    """Whether the file uses the decorator, judged without running it."""
    for node in ast.walk(ast.parse(source.read_bytes(), source)):
        match node:
            case ast.alias(name="tool") | ast.Attribute(value=ast.Name(id="perdure"), attr="tool"):
                return True
    return False


def _prefer_project(name: str, root: Path, package: str) -> None:
    """Make `package` mean this project's, even if the process has served another project before."""
    if (root / f"{package}.py").is_file() and "." in name.removeprefix(f"{package}."):
        raise _unknown(name, f"{package}.py hides the folder of the same name. Rename one of them.")
    own = [(root / package).resolve(), (root / f"{package}.py").resolve()]
    installed = PathFinder.find_spec(package, INSTALLED)
    # The project's own package may be installed too, but then it is a package of both.
    clashes = installed and installed.origin and not (root / package / "__init__.py").is_file()
    in_use = package in sys.modules and _within(_file_of(sys.modules[package]), [Path(p).resolve() for p in INSTALLED])
    if package in sys.stdlib_module_names or package == "perdure" or clashes or in_use:
        raise _unknown(name, f"'{package}' is also the name of an installed module. Rename the project's.")
    loaded = {known: module for known, module in sys.modules.copy().items() if known.partition(".")[0] == package}
    places = [place for module in loaded.values() for place in getattr(module, "__path__", [_file_of(module)])]
    if not all(_within(place, own) for place in places):
        for stale in loaded:
            del sys.modules[stale]
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    importlib.invalidate_caches()
    # A folder without __init__.py would lose to a package of its name anywhere on the path.
    if package not in sys.modules and (spec := PathFinder.find_spec(package, [str(root)])) and spec.origin is None:
        spec.submodule_search_locations = [str(root / package)]
        sys.modules[package] = module_from_spec(spec)


def _within(place: str | Path | None, folders: list[Path]) -> bool:
    return place is not None and any(Path(place).resolve().is_relative_to(folder) for folder in folders)


def _file_of(module: ModuleType) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file).resolve() if file else None


def _cause(error: BaseException, root: Path) -> str:
    if isinstance(error, SyntaxError):
        return f" at {error.filename}:{error.lineno}: SyntaxError: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    own = [f for f in frames if f.filename.startswith(str(root)) and "site-packages" not in f.filename] or frames
    place = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
    return f"{place}: {type(error).__name__}: {error}"


def _nearby(root: Path, name: str) -> str:
    """Suggest a name that differs in the first part which the project lacks."""
    parts = name.split(".")
    folder, depth = root, 0
    try:
        while depth < len(parts) - 2 and (folder / parts[depth]).is_dir():
            folder, depth = folder / parts[depth], depth + 1
        found = sorted(entry.stem for entry in folder.iterdir() if entry.suffix == ".py" or entry.is_dir())
    except OSError:
        found = []
    usable = [stem for stem in found if stem.isidentifier() and not stem.startswith("__") and stem != parts[depth]]
    hint = suggest(parts[depth], usable)
    return f"{hint} For an installed package, list it under [tools] packages in perdure.toml.".strip()


def _unknown(name: str, cause: str) -> InvalidError:
    return InvalidError("unknown_tool", f"The tool '{name}' can't be found. {cause}")
