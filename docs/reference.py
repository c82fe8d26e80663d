"""Build the API reference from the docstrings with pdoc: ``python docs/reference.py FOLDER``."""

import sys
from pathlib import Path
from types import ModuleType

import pdoc.doc
import pdoc.render

import bayeschoice


def build(folder: Path) -> None:
    """One page for the top level and one for each public namespace, without the inner modules."""
    exports = (getattr(bayeschoice, name) for name in bayeschoice.__all__)
    modules = [bayeschoice, *(thing for thing in exports if isinstance(thing, ModuleType))]
    pages = {module.__name__: pdoc.doc.Module(module) for module in modules}
    for module in modules:
        for name in getattr(module, "__all__", ()):  # pdoc reads only what has been loaded
            setattr(module, name, getattr(module, name))
    pdoc.render.configure(docformat="numpy", show_source=False)
    for name, page in pages.items():
        path = folder / f"{name.replace('.', '/')}.html"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(pdoc.render.html_module(page, pages), encoding="utf-8")
    (folder / "index.html").write_text(pdoc.render.html_index(pages), encoding="utf-8")
    (folder / "search.js").write_text(pdoc.render.search_index(pages), encoding="utf-8")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
