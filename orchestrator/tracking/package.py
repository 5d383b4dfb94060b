"""Saves a model as an MLflow pyfunc that needs swarmfit's dependencies but not swarmfit."""

import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow import pyfunc, types
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec
from mlflow.types.schema import AnyType

from orchestrator.files.folder import MODEL
from orchestrator.model.schema import Schema
from orchestrator.tracking.input_example import build_input_example

WEIGHTS = f"artifacts/{MODEL}"

_ROOT = Path(__file__).parents[2]
_REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic")
# The model's layer, and what it uses of those below it.
_CODE = (
    *("orchestrator/__init__.py", "orchestrator/errors.py", "orchestrator/model/*.py"),
    *("orchestrator/files/*.py", "orchestrator/config/data.py", "orchestrator/console/text.py"),
    "orchestrator/data/read/*.py",
    *("trainers/__init__.py", "trainers/arrays.py", "trainers/record.py", "trainers/rounding.py"),
    *("trainers/fitted/*.py", "trainers/targets/*.py"),
)


def write_package(
    scratch: Path, weights: bytes, schema: Schema, run_id: str, model_id: str
) -> Path:
    """The package's folder, which is made within `scratch`."""
    for file in (file for pattern in _CODE for file in _ROOT.glob(pattern)):
        copy = scratch / "swarmfit" / file.relative_to(_ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (scratch / MODEL).write_bytes(weights)
    pyfunc.save_model(
        package := scratch / "package",
        python_model=shutil.copy(Path(__file__).with_name("served.py"), str(scratch)),
        code_paths=[str(scratch / "swarmfit")],
        artifacts={"model": str(scratch / MODEL)},
        signature=_signature(schema),
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        mlflow_model=Model(run_id=run_id, model_id=model_id),
        input_example=build_input_example(schema),
    )
    return package


def _signature(schema: Schema) -> ModelSignature:
    inputs = dict.fromkeys(schema.required_columns + (schema.targets if schema.horizon else []))
    # MLflow refuses integers in a "double" column, so the model checks the cells itself.
    anything = AnyType()  # type: ignore[no-untyped-call]
    # A class may be text or a number.
    outputs: dict[str, Any] = dict.fromkeys(schema.outputs.names, anything)
    outputs |= dict.fromkeys(schema.outputs.columns, "double")
    return ModelSignature(
        types.Schema([ColSpec(anything, name) for name in inputs]),
        types.Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
        ParamSchema(
            [
                ParamSpec("interval", "double", 0.0),
                ParamSpec("pick", "string", "auto"),
                ParamSpec("flags", "boolean", True),
            ]
        ),
    )
