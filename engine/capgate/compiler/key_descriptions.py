"""What editors show for a key: the docstring under it in its document's class.

Pydantic's `use_attribute_docstrings` parses source whenever a class is defined, and so on every command. This does it
only when a JSON Schema is made.
"""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


def describe_keys(schema: dict[str, Any], model: type[BaseModel]) -> None:
    for owner in model.__mro__[: model.__mro__.index(BaseModel)]:
        [definition] = ast.parse(inspect.getsource(owner)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    schema["properties"][model.model_fields[name].alias].setdefault("description", text)
