"""An offline page on which to grade the drawn images. It holds their pixels and codes, and nothing else."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from annoshift.read.images.pictures import view
from annoshift.remedy.reread.draws import CODE_COLUMN

_SIDE = 1024


def render(codes: Sequence[str], paths: Sequence[str], choices: Sequence[str], column: str, name: str) -> str:
    """`name` is that of the CSV file which the page saves."""
    template = files("annoshift.remedy.reread").joinpath("page.html").read_text(encoding="utf-8")
    sheet = {"codes": list(codes), "choices": list(choices), "head": [CODE_COLUMN, column], "name": name}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(template).render(sheet=sheet, pictures=map(_embedded, paths))


def _embedded(path: str) -> str:
    """Encoded anew, so that no name or header of the file comes along."""
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(view(path, _SIDE)).save(buffer, "JPEG", quality=95)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
