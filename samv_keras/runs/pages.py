"""What the pages share. Each is one file, with no script and nothing to fetch."""

from importlib import metadata
from pathlib import Path

import keras
import numpy as np

LIBRARIES = ("samv-keras", "keras", "tensorflow", "jax", "numpy", "scipy", "pandas", "scikit-learn", "lightgbm")


def write_page(template: str, path: Path, **values: object) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("samv_keras.runs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _format_number
    environment.globals["backend"] = keras.backend.backend()
    path.write_text(environment.get_template(template).render(**values), encoding="utf-8", errors="replace")


def installed_versions() -> dict[str, str]:
    return {name: installed.version for name in LIBRARIES for installed in metadata.distributions(name=name)}


def _format_number(value: float | None) -> str:
    if value is None or np.isnan(value):
        return "n/a"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
