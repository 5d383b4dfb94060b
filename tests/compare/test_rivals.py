import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from orchestrator import InputError, compare_recipes
from trainers.families.catalogue import settings_for
from trainers.fitted.stored import from_arrays

pytestmark = pytest.mark.usefixtures("in_process")


def stored(model, x, y, **settings):
    fitted = settings_for(family="rival", model=model, **settings).fit(x, y, seed=0)
    return from_arrays(fitted.to_arrays())


def test_a_stored_svr_is_scikit_learns_and_a_quadratic_is_exact():
    x, asked = np.random.default_rng(0).normal([0, 50, 0], [1, 9, 0.1], (2, 60, 3))

    def law(x):
        return 3 + x[:, [0]] * x[:, [1]] - 40 * x[:, [2]] ** 2

    inputs, outputs = StandardScaler().fit(x), StandardScaler().fit(law(x))
    machine = SVR(C=10, gamma=0.1, epsilon=0.2)
    machine.fit(inputs.transform(x), outputs.transform(law(x))[:, 0])
    expected = outputs.inverse_transform(machine.predict(inputs.transform(asked))[:, None])
    ours = stored("svr", x, law(x), C=10, gamma=0.3, epsilon=0.2)
    np.testing.assert_allclose(ours.predict(asked), expected, atol=1e-6)
    np.testing.assert_allclose(stored("quadratic", x, law(x)).predict(asked), law(asked), atol=0.01)


def test_rivals_are_tuned_for_each_output_without_the_test_rows(tmp_path, in_process):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (130, 2)), columns=["u", "v"])
    table["wavy"] = np.sin(5 * table.u) * table.v
    table["flat"] = (table.u + rng.normal(0, 0.5, 130)).mask(table.index % 9 == 0)
    rivals = ["svr", "linear", "quadratic", "forest", "boosting", "process"]
    options = {"targets": "wavy,flat", "seeds": 1, "folds": 2, "space": {"iterations": 3}}

    def compare(out, test, recipes):
        test.to_csv(path := tmp_path / f"{out}.csv", index=False)
        given = {"out": tmp_path / out, "test": path, "recipes": recipes}
        return compare_recipes(table[:100], **given | options).summary["recipes"]

    found = compare("a", table[100:], [*rivals, "gabp", "gwobp"])
    assert [*found] == [*rivals, "gabp", "gwobp", "bp"] and found["gabp"]["settings"]["hidden"] == 8
    wavy = {name: found[name]["test"]["wavy"]["r2"] for name in rivals}
    assert min(wavy["svr"], wavy["process"]) > 0.98 and wavy["linear"] < 0.2 < wavy["forest"]
    assert found["svr"]["settings"]["gamma"][0] > found["svr"]["settings"]["gamma"][1]
    assert found["forest"]["settings"]["leaf"] == [1, 5]

    trained = len(in_process.trained)
    assert compare("a", table[100:], [*rivals, "gabp", "gwobp"]) == found
    assert len(in_process.trained) == trained
    other = compare("b", table[100:].assign(wavy=table.v), ["svr"])
    assert other["svr"]["settings"] == found["svr"]["settings"]


def test_a_quadratic_of_too_many_terms_is_refused_at_once(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((1100, 501))).add_prefix("c")
    with pytest.raises(InputError, match="quadratic would have 125,751 terms"):
        compare_recipes(table, targets="c0", recipes="quadratic", out=tmp_path)
