"""A SavedModel for TF Serving."""

import json
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from samv_data.errors import InputError
from samv_data.files import workspace
from samv_keras.export.parity import Arrays, Runner, compare, rows_to_check
from samv_keras.export.signatures import Signatures
from samv_keras.export.versions import SCHEMA, check_successor, last_version
from samv_keras.export.warmup import as_examples, write_warmup
from samv_keras.model.model import SAMVModel


def write_version(model: SAMVModel, base: Path, data: Any, allow_changes: bool) -> Path:
    signatures = Signatures(model, labels=True)
    rows = rows_to_check(model, data)
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is itself a SavedModel. Name the base path, which holds the numbered versions.")
    # The workspace's name is no number, so a server passes it over. Its lock makes a second export wait its turn.
    with workspace(base / "export", wait=True) as aside:
        last = last_version(base)
        if last and not allow_changes:
            check_successor(last, signatures.description)
        target = base / str(int(last.name) + 1 if last else 1)
        _save(signatures, aside)
        run = _runner(aside)
        compare(signatures, run, rows, target, 0, tolerance=None)
        compare(signatures, _through_examples(run), rows.take(slice(16)), target, 0, tolerance=None)
        (aside / SCHEMA).parent.mkdir(exist_ok=True)
        (aside / SCHEMA).write_text(json.dumps(signatures.description))
        write_warmup(signatures, run, (aside / SCHEMA).parent)
        aside.rename(target)
    return target


def _save(signatures: Signatures, folder: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(signatures.network)
    for name, (function, specs) in signatures.with_text().items():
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
