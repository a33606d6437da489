"""Fills the templates in `assets/`, and puts their styles and scripts into the page itself."""

import posixpath
import re
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from regard.errors import counted
from regard.report import formats

_IMPORT = re.compile(r'^import \{[^}]*\} from "(.+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def fill(template: str, **values: object) -> str:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: formats.printable(value) if type(value) is str else value,
    )
    environment.filters |= {"thousands": "{:,}".format, "score": formats.score}
    html = environment.get_template(template).render(
        asset=lambda name: Markup(_asset(name)),
        script=_script,
        formats=formats,
        counted=counted,
        **values,
    )
    return html + "\n"


def _asset(name: str) -> str:
    return files("regard.report").joinpath(f"assets/{name}").read_text(encoding="utf-8")


def _script(entry: str) -> Markup:
    """A module after all that it imports, as one module: a lone file has nowhere to import from.

    The modules then share a scope, so a browser refuses two top-level things of one name.
    """
    sources: dict[str, str] = {}

    def include(name: str) -> None:
        if name not in sources:
            source = _asset(name)
            for path in _IMPORT.findall(source):
                include(posixpath.normpath(posixpath.join(posixpath.dirname(name), path)))
            sources[name] = _EXPORT.sub("", _IMPORT.sub("", source))

    include(f"scripts/{entry}")
    return Markup('<script type="module">\n{}</script>').format(Markup("\n".join(sources.values())))
