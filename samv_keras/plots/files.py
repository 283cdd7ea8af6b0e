"""A plot as a file, or as an image in a page."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

WIDTH, HEIGHT = 5.2, 3.7  # Inches.
# Without a date, the same figure is the same file.
METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
# Text stays text, which a journal can edit and a browser sets in any script.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "samv", "pdf.fonttype": 42, "text.usetex": False}


@dataclass(frozen=True, eq=False)
class Plot:
    """A function of `samv.plots`, with all its arguments but the axes."""

    draw: Callable[..., object]
    arguments: tuple[object, ...]
    height: float = HEIGHT

    def render(self, file_format: str) -> bytes:
        import matplotlib
        from matplotlib.figure import Figure

        figure, image = Figure((WIDTH, self.height), layout="constrained"), io.BytesIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            if file_format == "svg":
                warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            self.draw(*self.arguments, ax=figure.subplots())
            dpi = 300 if file_format == "png" else "figure"
            figure.savefig(image, format=file_format, dpi=dpi, metadata=METADATA[file_format])
        return image.getvalue()


def data_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
