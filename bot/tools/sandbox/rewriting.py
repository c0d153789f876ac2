"""Rewrites a model's Python into what Monty can run, with the help of the names in stand_ins.py."""

import ast
import re
from types import MethodDescriptorType

from bot.domain.errors import ToolCrash

_STAND_INS = {
    "io.StringIO": "_StringIO",
    "csv.Sniffer": "_Sniffer",
    "sys.stdout": "_Stdout()",
    "collections.OrderedDict": "dict",
    "operator.itemgetter": "_itemgetter",
    "operator.attrgetter": "_attrgetter",
    "heapq.nlargest": "_nlargest",
    "heapq.nsmallest": "_nsmallest",
    "pprint.pprint": "_pprint",
}
_MISSING_MODULES = {"io", "operator", "heapq", "pprint"}
_TYPES = {kind.__name__: kind for kind in (str, bytes, list, tuple, dict, set, re.Pattern)}
_METHODS = {name for kind in _TYPES.values() for name, own in vars(kind).items() if type(own) is MethodDescriptorType}


def for_monty(code: str) -> str:
    """Return the program to run. It prints its last expression, since a value handed back would escape the limits."""
    try:
        tree = ast.parse(code)
        _Rewriter(_names_bound_in(tree)).visit(tree)
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            tree.body[-1:] = ast.parse(f"_ = ({ast.unparse(last.value)})\nif _ is not None: print(_)").body
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ToolCrash(f"{type(error).__name__}: {error}") from None


def _names_bound_in(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return assigned | {node.arg for node in nodes if isinstance(node, ast.arg)}


class _Rewriter(ast.NodeTransformer):
    """Replaces the imports, the methods used as values, and the `del` statements that Monty would refuse."""

    def __init__(self, variables: set[str]) -> None:
        self._variables = variables  # one may be called `list`
        self._modules: dict[str, str] = {}  # by the names that the program has given them

    def visit_Import(self, node: ast.Import) -> ast.stmt:
        self._modules |= {alias.asname or alias.name: alias.name for alias in node.names}
        node.names = [alias for alias in node.names if alias.name not in _MISSING_MODULES]
        return node if node.names else ast.Pass()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        stand_ins = {alias: _STAND_INS.get(f"{node.module}.{alias.name}") for alias in node.names}
        lines = [f"{alias.asname or alias.name} = {stand_in}" for alias, stand_in in stand_ins.items() if stand_in]
        node.names = [alias for alias, stand_in in stand_ins.items() if not stand_in]
        return [*([node] if node.names else []), *ast.parse("\n".join(lines)).body]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [own if own.arg == "file" else self.visit(own) for own in node.keywords]  # as of `print`
        if not isinstance(node.func, ast.Attribute):
            node.func = self.visit(node.func)
        elif stand_in := self._stand_in(node.func):
            node.func = stand_in
        else:
            self.generic_visit(node.func)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        if stand_in := self._stand_in(node):
            return stand_in
        self.generic_visit(node)
        if node.attr not in _METHODS:
            return node
        return ast.Call(ast.Name("_method_of"), [node.value, ast.Constant(node.attr), _caller_of(node.attr)], [])

    def visit_Delete(self, node: ast.Delete) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        items = [own for own in node.targets if isinstance(own, ast.Subscript) and not isinstance(own.slice, ast.Slice)]
        if len(items) < len(node.targets):
            return node
        return [ast.Expr(ast.Call(ast.Name("_delete"), [item.value, item.slice], [])) for item in items]

    def _stand_in(self, node: ast.Attribute) -> ast.expr | None:
        """Return what replaces a module's member, or a method that is taken from its type, as in `str.lower`."""
        if not isinstance(node.value, ast.Name) or node.value.id in self._variables:
            return None
        if type(getattr(_TYPES.get(node.value.id), node.attr, None)) is MethodDescriptorType:
            return _caller_of(node.attr)
        module = self._modules.get(node.value.id)
        if stand_in := _STAND_INS.get(f"{module}.{node.attr}"):
            return _expression(stand_in)
        if module in _MISSING_MODULES:
            known = ", ".join(name for name in _STAND_INS if name.startswith(f"{module}."))
            raise ToolCrash(f"AttributeError: {module}.{node.attr} is not available here, only {known}")
        return None


def _caller_of(method: str) -> ast.expr:
    body = "owner[arguments[0]]" if method == "__getitem__" else f"owner.{method}(*arguments, **options)"
    return _expression(f"lambda owner, *arguments, **options: {body}")


def _expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body
