"""Finding the checks in a source file, and rewriting it so that any one of them can be switched off.

A check is a condition that leads to a refusal (each side of an `or` is one), a handler that turns an exception into a
refusal, or a call whose result is not used.
"""

import ast
from dataclasses import dataclass

# In the rewritten files, `_switches` is the module `support.check_switches`.
_IMPORT = "import support.check_switches as _switches"
_CONTAINER_METHODS = {*dir(list), *dir(dict), *dir(set)}


@dataclass(frozen=True)
class Check:
    file: str
    function: str
    text: str
    line: int

    @property
    def name(self):
        return f"{self.file} {self.function}: {self.text}"


def _refuses(statement):
    match statement:
        case ast.Raise() | ast.Return() | ast.Assign(targets=[ast.Subscript(value=ast.Name(id="verdicts"))]):
            return True
    return False


def _alternatives(test):
    """The sides of an `or`, at any depth."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or):
        return [each for value in test.values for each in _alternatives(value)]
    return [test]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file, checks):
        self.file, self.checks, self.function = file, checks, ""

    def _switch(self, name, node, text):
        self.checks.append(Check(self.file, self.function, text, node.lineno))
        return ast.parse(f"_switches.{name}({len(self.checks) - 1})", mode="eval").body

    def _switchable(self, test):
        sides = [
            ast.BoolOp(ast.And(), [side, self._switch("fires", side, f"if {ast.unparse(side)}")])
            for side in _alternatives(test)
        ]
        return sides[0] if len(sides) == 1 else ast.BoolOp(ast.Or(), sides)

    def visit_FunctionDef(self, node):
        outer, self.function = self.function, node.name
        self.generic_visit(node)
        self.function = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_If(self, node):
        if _refuses(node.body[-1]):
            node.test = self._switchable(node.test)
        return self.generic_visit(node)

    def visit_IfExp(self, node):
        match node:
            case ast.IfExp(body=ast.Constant(value=str()), orelse=ast.Constant(value=None)):  # A rule's name, or none.
                node.test = self._switchable(node.test)
        return self.generic_visit(node)

    def visit_ExceptHandler(self, node):
        self.generic_visit(node)
        if _refuses(last := node.body[-1]):
            caught = ast.unparse(node.type) if node.type else ""
            node.body[-1] = ast.If(self._switch("fires", node, f"except {caught}"), [last], [])
        return node

    def visit_Expr(self, node):
        call = node.value.value if isinstance(node.value, ast.Await | ast.YieldFrom) else node.value
        if not (self.function and isinstance(call, ast.Call)) or getattr(call.func, "attr", "") in _CONTAINER_METHODS:
            return node
        watching = self._switch("Watching", node, ast.unparse(call))
        kept = ast.parse(f"_switches.reaches({len(self.checks) - 1})", mode="eval").body
        return ast.If(kept, [ast.With([ast.withitem(watching)], [node])], [])


def with_switches(file, source, checks):
    """The rewritten source. Its checks are added to `checks`, where each one's index is the number of its switch."""
    tree = _Rewriter(file, checks).visit(ast.parse(source))
    tree.body.insert(1 if ast.get_docstring(tree) else 0, ast.parse(_IMPORT).body[0])
    return ast.unparse(ast.fix_missing_locations(tree))
