"""The Python front end: builds a `Model` from a file that defines a `Machine` or function proofs.

The loader is imported lazily, so that importing the modeling API stays fast.
"""

from smtmc.model.model import Model
from smtmc.model.request import Request
lazy from smtmc.frontends.python.loader import list_source_files, load_expressions

__all__ = ["list_source_files", "load_expressions", "load_model"]


def load_model(request: Request) -> Model:
    return load_expressions(request, ())[0]
