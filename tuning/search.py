"""A stock KerasTuner search over SAMVHyperModel: python tuning/search.py DATA OUT

`samv tune` adds folds, a time budget and a run folder. This is the script to copy for a tuner of your own.
"""

import argparse
from pathlib import Path

import keras_tuner

import samv_keras as samv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("out", type=Path)
    parser.add_argument("--preset")
    parser.add_argument("--space", help="A search-space file, such as tuning/wide.json.")
    parser.add_argument("--max-epochs", type=int, default=27)
    arguments = parser.parse_args()
    try:
        train, validation, test = samv.load_views(arguments.data).split((0.6, 0.2, 0.2), seed=0)
        hypermodel = samv.SAMVHyperModel(train, arguments.preset, arguments.space, seed=0)
    except samv.InputError as error:
        parser.exit(2, f"Error: {error}\n")

    tuner = keras_tuner.Hyperband(
        hypermodel,
        objective="val_accuracy",
        max_epochs=arguments.max_epochs,
        seed=1,
        directory=arguments.out,
        project_name="hyperband",
    )
    tuner.search(train, validation_data=validation, verbose=0)

    (model,) = tuner.get_best_models()
    model.save(arguments.out / "model.keras")
    _, accuracy = model.evaluate(test, verbose=0)
    print("Best:", tuner.get_best_hyperparameters()[0].values)
    print("Test accuracy:", accuracy)


if __name__ == "__main__":
    main()
