"""A SavedModel for TF Serving."""

import json
from pathlib import Path

import keras
import tensorflow as tf

from samv_data.errors import InputError
from samv_data.files import workspace
from samv_keras.export.parity import Arrays, Runner, measure_parity
from samv_keras.export.sample_rows import rows_to_check
from samv_keras.export.signatures import Signatures
from samv_keras.export.versions import SCHEMA, check_successor, last_version
from samv_keras.export.warmup import as_examples, write_warmup
from samv_keras.model.rows import InMemory

ROWS_AS_EXAMPLES = 16


def write_version(model: keras.Model, base: Path, data: InMemory | None, allow_changes: bool) -> Path:
    signatures = Signatures(model, with_text=True)
    rows = rows_to_check(signatures.exportable, data)
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is itself a SavedModel. Name the base path, which holds the numbered versions.")
    # The workspace's name is no number, so a server passes it over. Its lock makes a second export wait its turn.
    with workspace(base / "export", wait=True) as temporary:
        last = last_version(base)
        if last and not allow_changes:
            check_successor(last, signatures.description)
        target = base / str(int(last.name) + 1 if last else 1)
        _save(signatures, temporary)
        run = _runner(temporary)
        measure_parity(signatures, run, rows).require_exact()
        measure_parity(signatures, _through_examples(run), rows.take(slice(ROWS_AS_EXAMPLES))).require_exact()
        (temporary / SCHEMA).parent.mkdir(exist_ok=True)
        (temporary / SCHEMA).write_text(json.dumps(signatures.description))
        write_warmup(signatures, run, (temporary / SCHEMA).parent)
        temporary.rename(target)
    return target


def _save(signatures: Signatures, folder: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(signatures.network)
    for name, (function, specs) in signatures.by_name().items():
        archive.add_endpoint(name, function, specs)
    archive.write_out(str(folder), verbose=False)


def _runner(folder: Path) -> Runner:
    loaded = tf.saved_model.load(str(folder))

    def run(signature: str, inputs: Arrays) -> Arrays:
        outputs = loaded.signatures[signature](**{name: tf.constant(value) for name, value in inputs.items()})
        return {name: value.numpy() for name, value in outputs.items()}

    return run


def _through_examples(run: Runner) -> Runner:
    return lambda name, inputs: run("examples", as_examples(inputs)) if name == "serving_default" else run(name, inputs)
