"""What can be known about a `code` node without running it."""

import ast
import builtins
import symtable
import warnings
from collections.abc import Collection

MAX_CHARACTERS = 100_000


def syntax_problem(code: str) -> tuple[int, str] | None:
    """The line within the code, and the cause."""
    if len(code) > MAX_CHARACTERS:
        return 1, f"the code is longer than {MAX_CHARACTERS:,} characters; move it into a tool"
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
            # Only compiling finds a stray `return` or `break`.
            compile(tree, "<code>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return error.lineno or 1, error.msg
    except ValueError as error:
        return 1, str(error)
    except RecursionError, MemoryError:
        return 1, "the code is nested too deeply"
    if not tree.body or not isinstance(tree.body[-1], ast.Expr):
        return tree.body[-1].lineno if tree.body else 1, "the code must end in an expression, which is its result"
    return None


def undefined_names(code: str, given: Collection[str]) -> dict[str, int]:
    """For code with no `syntax_problem`: each global that is read and nowhere set, with the first line that has it."""
    with warnings.catch_warnings(action="ignore"):
        # The sandbox does not evaluate annotations.
        tables = [symtable.symtable(f"from __future__ import annotations\n{code}", "<code>", "exec")]
        nodes = list(ast.walk(ast.parse(code)))
    if any(isinstance(node, ast.alias) and node.name == "*" for node in nodes):
        return {}
    read, known = set[str](), {*given, *vars(builtins)}
    # The table does not show what `:=` sets from within a comprehension.
    known |= {node.target.id for node in nodes if isinstance(node, ast.NamedExpr)}
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            # The table takes the parameters of a function called `top` for globals.
            if symbol.is_global() and not symbol.is_parameter():
                (known if symbol.is_assigned() or symbol.is_imported() else read).add(symbol.get_name())
    uses = sorted((node.lineno, node.id) for node in nodes if isinstance(node, ast.Name))
    return {name: line for line, name in reversed(uses) if name in read and name not in known}


def with_result_passed_to(function: str, code: str) -> str:
    """For code with no `syntax_problem`. Its lines keep their numbers."""
    with warnings.catch_warnings(action="ignore"):
        last = ast.parse(code).body[-1]
    assert last.end_lineno is not None and last.end_col_offset is not None
    lines = code.encode().splitlines(keepends=True)
    for line, column, mark in (
        (last.end_lineno, last.end_col_offset, "))"),
        (last.lineno, last.col_offset, f"{function}(("),
    ):
        lines[line - 1] = lines[line - 1][:column] + mark.encode() + lines[line - 1][column:]
    return b"".join(lines).decode()
