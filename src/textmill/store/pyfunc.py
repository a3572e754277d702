"""Writing and reading a version's folder, which `mlflow.pyfunc.load_model` can also open.

Saved models name this module as their loader, so it cannot be renamed.
"""

import importlib.metadata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textmill import parts
from textmill.errors import CellError, InputError

if TYPE_CHECKING:
    import pandas as pd
    from mlflow.models import ModelSignature

    from textmill.models.model import Model

PREDICTOR = "predictor"
# MLflow turns a list of strings into a table whose one column is called 0, and then drops every
# column that the signature does not name. It must be the signature's first.
_BARE_TEXTS: Any = 0


def write(folder: Path, model: "Model", extras: Mapping[str, parts.Part], run_id: str) -> None:
    """Save the model, each of `extras` in a sub-folder, and the files that MLflow needs."""
    import mlflow.pyfunc
    from mlflow.models import Model as MlflowModel

    mlflow_model = MlflowModel(run_id=run_id, artifact_path=folder.name)
    mlflow_model.signature = _signature(model)
    mlflow.pyfunc.save_model(
        str(folder),
        loader_module=__name__,
        mlflow_model=mlflow_model,
        input_example=[model.inputs.example],
        signature=mlflow_model.signature,
        pip_requirements=[f"textmill=={importlib.metadata.version('textmill')}"],
        # By default MLflow copies the working directory's pyproject.toml and uv.lock, which can
        # hold passwords. This folder has neither.
        uv_project_path=folder,
        metadata={"format_version": parts.FORMAT_VERSION},
    )
    for name, part in {PREDICTOR: model, **extras}.items():
        parts.save(part, folder / name)


def read(folder: Path) -> "Model":
    from textmill.models.model import Model

    return parts.load(Model, folder / PREDICTOR)


@dataclass(frozen=True)
class _PyfuncModel:
    model: "Model"

    def predict(self, table: "pd.DataFrame") -> list[dict[str, Any]]:
        from mlflow.exceptions import MlflowException

        data = table[_BARE_TEXTS] if list(table.columns) == [_BARE_TEXTS] else table
        try:
            return self.model.answers(self.model.inputs.batch(data))
        except InputError as error:  # MLflow's server shows the message of its own errors only
            message = error.problem if isinstance(error, CellError) else str(error)
            raise MlflowException.invalid_parameter_value(message) from error


def _load_pyfunc(path: str) -> _PyfuncModel:
    """The function that MLflow calls, by this name, to load the model."""
    return _PyfuncModel(read(Path(path)))


def _signature(model: "Model") -> "ModelSignature":
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Map, Schema

    # Texts are strings, so that `007` in a CSV stays `007`. The model parses the other columns
    # itself: MLflow's types would refuse an integer column with gaps.
    types: dict[Any, Any] = dict.fromkeys([_BARE_TEXTS, *model.inputs.text], DataType.string)
    types |= {column: AnyType() for column in model.inputs.features}
    # No column is required, because a plain list of texts has none. The model checks instead.
    inputs = Schema([ColSpec(kind, column, required=False) for column, kind in types.items()])
    labels = (
        ColSpec(Array(DataType.string), "labels", required=not model.withholding)
        if model.multilabel
        else ColSpec(DataType.string, "label", required=not model.withholding)
    )
    outputs = [labels, ColSpec(Map(DataType.double), "scores")]
    if model.familiarity:
        outputs.append(ColSpec(DataType.double, "familiarity"))
    if model.withholding:
        outputs.append(ColSpec(DataType.string, "withheld", required=False))
    return ModelSignature(inputs, Schema([*outputs]))
