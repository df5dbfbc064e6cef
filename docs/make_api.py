"""Write api.md from the docstrings: make api"""

import inspect
import re
from pathlib import Path

import jaxlasso
import jaxlasso.optax
import jaxlasso.sklearn
from jaxlasso import core, datasets, families, penalties, plot, results

PAGE = Path(__file__).with_name("api.md")
MODULES = jaxlasso, datasets, penalties, families, results, plot, jaxlasso.sklearn, core, jaxlasso.optax


def describe(item) -> str:
    """The docstring, with its example fenced."""
    text, marker, example = inspect.cleandoc(item.__doc__ or "").partition(">>> ")
    return text.strip() + f"\n\n```python\n{marker}{example}\n```" * bool(marker)


def call(name: str, function) -> str:
    """The signature, without the annotations."""
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"


def members(kind: type) -> list[str]:
    """Its own public methods and properties that have a docstring."""
    lines = []
    for name, member in vars(kind).items():
        if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)) and member.__doc__:
            summary = re.sub(r"\s+", " ", describe(member).partition("```")[0]).strip()
            lines.append(f"- `{call(name, member) if callable(member) else name}`: {summary}")
    return lines


def page() -> str:
    parts = ["# API reference\n\nWritten from the docstrings by `make api`. The tests run their examples."]
    for module in MODULES:
        parts.append(f"## `{module.__name__}`\n\n{describe(module)}")
        for name in module.__all__:
            item = getattr(module, name)
            if inspect.ismodule(item) or (module is jaxlasso and inspect.isclass(item)):
                continue
            # A result is not built by hand, and an estimator's parameters vary with scikit-learn's version.
            plain = module in (results, jaxlasso.sklearn) or getattr(item, "_is_protocol", False)
            parts += [f"### `{name}`", "" if plain else f"`{call(name, item)}`", describe(item)]
            parts.append("\n".join(members(item)) if inspect.isclass(item) else "")
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
