"""The code of a registered model. MLflow runs a copy of this file when it loads the model."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.pyfunc.model import PythonModel


class _BadRequest(MlflowException, ValueError):
    """MLflow's server passes on the message of no other type of exception."""


def _set_aside() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.split(".")[0] in ("orchestrator", "trainers")]
    return {name: sys.modules.pop(name) for name in names}


class SwarmfitModel(PythonModel):
    def load_context(self, context: Any) -> None:
        """The packaged code neither hides packages of the same names, nor is hidden by them."""
        weights, others = Path(context.artifacts["model"]), _set_aside()
        sys.path.insert(0, code := str(weights.parents[1] / "code" / "swarmfit"))
        try:
            self.model = import_module("orchestrator.model.file").read_model(weights)
            self.input_error = import_module("orchestrator.errors").InputError
        finally:
            sys.path.remove(code)
            _set_aside()
            sys.modules.update(others)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> Any:
        params = params or {}
        interval = params.get("interval") or None
        pick, flags = params.get("pick"), params.get("flags", True)
        try:
            return self.model.predict(model_input, interval=interval, pick=pick, flags=flags)
        except self.input_error as error:
            raise _BadRequest(str(error), BAD_REQUEST) from None


set_model(SwarmfitModel())
