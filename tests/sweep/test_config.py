from pathlib import Path

import pytest

from orchestrator import InputError, sweep
from orchestrator.config.load import load_config
from orchestrator.data.example import TARGETS

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trails": 3}, "Unknown key trails. Did you mean trials?"),
        ({"particles": 3}, "Did you mean space.particles?"),
        ({"hidden": "7-4"}, "hidden needs a rising range within 1-4096"),
        ({"hidden": "1-999999999"}, "hidden needs a rising range"),
        ({"hidden": 3, "space": {"hidden": 4}}, "the same setting"),
        ({"tune": False}, "Add --recipes"),
        ({"tags": "owner"}, "KEY=VALUE"),
        ({"tags": {"winner": "me"}}, "which swarmfit or MLflow sets"),
        ({"space": {"hiden": 3}}, "Unknown key space.hiden. Did you mean space.hidden?"),
        ({"trials": 0}, "trials should be greater than or equal to 1; got 0"),
        ({"recipe": "pso"}, "recipe must be one of bp, psobp"),
        ({"space": {"activation": ["tanh", "gelu"]}}, "space.activation should be 'tanh'"),
        ({"space": {"CR": {"low": 0, "high": 2}}}, "space.CR should be less than or equal to 1"),
        ({"space": {"c1": {"low": 2, "high": 1}}}, "needs low below high"),
        ({"space": {"c1": {"min": 1, "max": 2}}}, "needs low and high"),
        ({"space": {"decay": {"low": 0, "high": 1, "log": True}}}, "needs low above 0"),
        ({"space": {"swarm": {"low": "de", "high": "pso"}}}, "has no range"),
        ({"space": {"hidden": []}}, "at least one choice"),
        ({"time": float("nan")}, "time should be"),
    ],
)
def test_bad_values_are_named_with_what_is_allowed(options, message):
    with pytest.raises(InputError) as error:
        load_config(**options)
    assert message in str(error.value)


def test_overrides_replace_space_key_by_key_and_yaml_numbers_are_numbers(tmp_path):
    file = tmp_path / "c.yaml"
    file.write_text("space: {rate: 1e-3, hidden: 4, c1: {low: 1, high: 2}}", "utf-8-sig")
    space = load_config(file, space={"hidden": [5, 6]}).space
    assert space == {"rate": 0.001, "hidden": [5, 6], "c1": {"low": 1, "high": 2, "log": False}}
    assert isinstance(space["c1"]["low"], float)


def test_credentials_stay_out_of_the_stored_config():
    public = load_config(tracking_uri="http://ann:hunter2@127.0.0.1:5000").public()
    assert public["tracking_uri"] == "http://127.0.0.1:5000"


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(CONFIGS.glob("*.yaml")) if path.stem != "wine"],
    ids=lambda path: path.stem,
)
@pytest.mark.slow
def test_each_example_config_trains(path, plant, tmp_path, in_process):
    result = sweep(plant, config=path, targets=list(TARGETS), out=tmp_path, trials=2, seeds=2)
    assert result.summary["failed_jobs"] == 0
    assert result.test[TARGETS[1]]["r2"] > 0.5
