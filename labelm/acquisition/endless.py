"""Finding a loop in a procedure that can never end, without waiting for it to pass the limit of steps."""

import ast
import inspect
import linecache
from contextlib import suppress

_WAYS_OUT = (ast.Break, ast.Return, ast.Raise, ast.Yield)
_ENDLESS_CALLS = ("itertools.count", "count", "itertools.cycle", "cycle")


def endless_loop() -> str | None:
    """Returns the file and line of such a loop, if the procedure is inside one at this moment."""
    found = None
    frame = inspect.currentframe()
    while frame is not None and not frame.f_globals.get("__name__", "").startswith("labelm.lifecycle"):
        file = frame.f_code.co_filename
        if not frame.f_globals.get("__name__", "").startswith("labelm."):
            for statement in _statements_around(file, frame.f_lineno):
                if isinstance(statement, ast.Try) and statement.handlers:
                    found = None  # an exception may be that loop's way out
                elif _never_ends(statement):
                    found = f"{file}, line {statement.lineno}"
        frame = frame.f_back
    return found


def _statements_around(file: str, line: int) -> list[ast.stmt]:
    """Returns the statements that hold this line, from the innermost outwards."""
    with suppress(SyntaxError):  # such as a notebook's cell with a magic command
        tree = ast.parse("".join(linecache.getlines(file)))
        statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
        return [each for each in reversed(statements) if each.lineno <= line <= (each.end_lineno or 0)]
    return []


def _never_ends(statement: ast.stmt) -> bool:
    if any(isinstance(node, _WAYS_OUT) for node in ast.walk(statement)):
        return False
    if isinstance(statement, ast.While):
        return isinstance(statement.test, ast.Constant) and bool(statement.test.value)
    if isinstance(statement, ast.For) and isinstance(statement.iter, ast.Call):
        return ast.unparse(statement.iter.func) in _ENDLESS_CALLS
    return False
