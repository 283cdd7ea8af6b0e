"""Trains under a strategy, beside one device, in a process of its own: devices are set before TensorFlow starts."""

import os
import sys

import numpy as np
import tensorflow as tf

if "TF_CONFIG" in os.environ:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
else:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

import keras

import samv_keras as samv
from tests.helpers import assert_same_weights, lean_model, make_data

# Batches of 9 fall unevenly on two replicas, and the last, of one row, leaves a replica with none.
train, validation = make_data(rows=37, names="za", absent=0.2), make_data(rows=19, names="za", seed=1)
options = {"dropout": 0, "penalty": 0.5, "schedule": "exponential", "batch_size": 9}
options |= {"trust": "TF_CONFIG" not in os.environ}  # Once is enough.
single = lean_model(train, **options)
single.run_eagerly = True
with strategy.scope():
    distributed = lean_model(train, **options)
    with_dropout = lean_model(train, **options | {"dropout": 0.5})
for model in (single, distributed):
    if "TF_CONFIG" not in os.environ:  # The loop is the same on several workers.
        samv.pretrain_encoders(model, train[:18], epochs=1)
    model.fit(train, validation_data=validation, epochs=2, verbose=0)
assert strategy.num_replicas_in_sync == 2
assert_same_weights(distributed, single, 1e-5)
for name, values in single.history.history.items():
    np.testing.assert_allclose(distributed.history.history[name], values, atol=1e-5, err_msg=name)
np.testing.assert_allclose(distributed.predict(validation, verbose=0), single.predict(validation, verbose=0), atol=1e-5)
np.testing.assert_allclose(
    distributed.evaluate(validation, verbose=0), single.evaluate(validation, verbose=0), atol=1e-5
)
distributed.save(sys.argv[1])
assert_same_weights(keras.models.load_model(sys.argv[1]), single, 1e-5)

with_dropout.fit(train[:8], epochs=0, verbose=0)
state = with_dropout.get_layer("head").hidden_dropout.seed_generator.state.value
seeds = strategy.gather(strategy.run(tf.function(lambda: state[:1])), axis=0).numpy()
assert seeds[0] != seeds[1]
