"""The compiled loop: a pass over the batches in a few calls of one program, and the cache of those programs."""

import math
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Protocol

import keras
import numpy as np

from samv_keras.model.fitting.batches import Batches, round_up_rows
from samv_keras.model.fitting.chunks import Chunk, ChunkFormat
from samv_keras.model.fitting.epochs import BatchHooks, Logs, plain_logs
from samv_keras.model.fitting.state import Variables, variables_of

MAX_SHARED_PROGRAMS = 32
MAX_PRIVATE_PROGRAMS = 2  # One to train and one to validate.
STEPS_TOLERANCE = 4  # Chunks this many times longer or shorter than wanted are still better than compiling again.


class Program(Protocol):
    """A backend's compiled loop over the batches of a chunk."""

    def trace(self, model: keras.Model, chunk_format: ChunkFormat, empty_chunk: Chunk) -> Callable[[], object]:
        """Traces the loop for chunks of this shape. Returns a function that compiles it, which any thread may call."""

    def run(self, variables: Variables, chunk: Chunk, reset_metrics: bool) -> Logs:
        """Takes the chunk's steps on these variables, and returns the metrics since they were last reset."""


@dataclass
class CachedProgram:
    program: Program
    # The steps in a chunk that it has been compiled for, by batch size and entries of the sparse views.
    compiled_steps: dict[tuple[int, ...], list[int]] = field(default_factory=lambda: defaultdict(list))


ProgramCache = OrderedDict[Hashable, CachedProgram]
_shared_programs: ProgramCache = OrderedDict()
# By a model's loss metric. `compile` makes a new one, and so ends the use of these programs.
_private_programs: weakref.WeakKeyDictionary[keras.metrics.Metric, ProgramCache] = weakref.WeakKeyDictionary()


class CompiledPass:
    """One pass over `batches`. Call `compile_passes` before `run`.

    A standard model, which has a fingerprint, takes the pure step: its last batch is padded, and its program is
    shared. Any other model takes Keras's step in a program of its own, compiled once more for a short last batch.
    """

    def __init__(self, model: keras.Model, fingerprint: Hashable | None, batches: Batches, training: bool) -> None:
        self.model = model
        self.batches = batches
        self.training = training
        self.batch_count = len(batches)
        self.variables = variables_of(model, training)
        self.chunk_format = ChunkFormat(batches.rows, batches.batch_size)
        self.cached = _find_or_make_program(model, fingerprint, self.chunk_format, training)
        self.rows_by_batch_size = _rows_by_batch_size(batches, padded=fingerprint is not None)
        self.steps_by_batch_size = {batch_size: self._chunk_steps(batch_size) for batch_size in self.rows_by_batch_size}

    def _chunk_steps(self, batch_size: int) -> int:
        """The steps in one chunk: an even share of the epoch's, or a number near it that is compiled already."""
        batch_count = math.ceil(self.rows_by_batch_size[batch_size] / batch_size)
        chunk_count = math.ceil(batch_count / self.chunk_format.max_steps)
        steps = math.ceil(batch_count / chunk_count)
        for compiled_steps in self.cached.compiled_steps[self._batch_shape(batch_size)]:
            if steps / STEPS_TOLERANCE <= compiled_steps <= steps * STEPS_TOLERANCE:
                return compiled_steps
        return steps

    def _batch_shape(self, batch_size: int) -> tuple[int, ...]:
        return batch_size, *self.chunk_format.entries_per_batch.values()

    def start_compiling(self, threads: Executor) -> list[Future[None]]:
        """Traces the program for each shape of chunk that is new to it, and has `threads` compile it."""

        def compile_and_record(compile_program: Callable[[], object], compiled_steps: list[int], steps: int) -> None:
            compile_program()
            compiled_steps.append(steps)

        jobs = []
        for batch_size, steps in self.steps_by_batch_size.items():
            compiled_steps = self.cached.compiled_steps[self._batch_shape(batch_size)]
            if steps not in compiled_steps:
                empty_chunk = self.chunk_format.pack(np.arange(0), steps, batch_size)
                compile_program = self.cached.program.trace(self.model, self.chunk_format, empty_chunk)
                jobs.append(threads.submit(compile_and_record, compile_program, compiled_steps, steps))
        return jobs

    def run(self, hooks: BatchHooks) -> Logs:
        logs: Logs = {}
        steps_done = 0
        for chunk, step_count in self._chunks():
            hooks.begin(steps_done)
            logs = plain_logs(self.cached.program.run(self.variables, chunk, reset_metrics=steps_done == 0))
            steps_done += step_count
            hooks.end(steps_done - 1, logs)
            if self.training and self.model.stop_training:
                break
        return dict(logs)

    def _chunks(self) -> Iterator[tuple[Chunk, int]]:
        """The chunks of this epoch, each with its number of batches that hold a real row."""
        remaining = self.batches.order()
        for batch_size, row_count in self.rows_by_batch_size.items():
            order, remaining = np.split(remaining, [row_count])
            steps = self.steps_by_batch_size[batch_size]
            for start in range(0, row_count, steps * batch_size):
                row_numbers = order[start : start + steps * batch_size]
                yield self.chunk_format.pack(row_numbers, steps, batch_size), math.ceil(len(row_numbers) / batch_size)


def compile_passes(passes: list[CompiledPass]) -> None:
    """Compiles before any step is taken, so that an op which XLA lacks fails while the model is still untouched.

    XLA needs no Python, so one program is compiled while the next is traced.
    """
    with ThreadPoolExecutor() as threads:
        jobs = [job for compiled_pass in passes for job in compiled_pass.start_compiling(threads)]
    for job in jobs:
        job.result()  # Raises the thread's error.


def _rows_by_batch_size(batches: Batches, padded: bool) -> dict[int, int]:
    """How many of an epoch's rows go in batches of each size, in the order that they are taken."""
    if padded:
        return {min(batches.batch_size, round_up_rows(batches.size)): batches.size}
    last_batch = batches.size % batches.batch_size
    row_counts = {batches.batch_size: batches.size - last_batch, last_batch: last_batch}
    return {batch_size: row_count for batch_size, row_count in row_counts.items() if row_count}


def _find_or_make_program(
    model: keras.Model, fingerprint: Hashable | None, chunk_format: ChunkFormat, training: bool
) -> CachedProgram:
    model_key: Hashable
    if fingerprint is None:
        cache, capacity = _private_programs.setdefault(model.metrics[0], OrderedDict()), MAX_PRIVATE_PROGRAMS
        model_key = tuple(variable.trainable for variable in model.variables)
    else:
        cache, capacity = _shared_programs, MAX_SHARED_PROGRAMS
        model_key = fingerprint
    key = (model_key, training, chunk_format.signature())
    if key not in cache:
        cache[key] = CachedProgram(_make_program(training, standard=fingerprint is not None))
    cache.move_to_end(key)
    while len(cache) > capacity:
        cache.popitem(last=False)  # The one that was used longest ago.
    return cache[key]


def _make_program(training: bool, standard: bool) -> Program:
    """Each driver is imported only here, since the other backend may not be installed."""
    if keras.backend.backend() == "jax":
        from samv_keras.model.fitting import jax_program

        return jax_program.Program(training, standard)
    from samv_keras.model.fitting import tensorflow_program

    return tensorflow_program.Program(training, standard)
