import optuna
import pytest

from textmill.config.loading import load_job
from textmill.errors import InputError
from textmill.training.families import FAMILIES
from textmill.training.space import Space

EXAMPLES = {
    "C": 0.5,
    "alpha": 0.5,
    "smoothing": 1e-05,
    "vocabulary": 300,
    "units": 8,
    "activation": "tanh",
    "vectors": "glove.txt",
    "epochs": 3,
    "learning_rate": 1e-05,
    "encoder": "an/encoder",
}


@pytest.fixture
def suggest(tmp_path):
    def from_job_file(model, key, value):
        job = tmp_path / "job.yaml"
        job.write_text(f"data: rows.csv\nsearch: {{model: {model}, {key}: {value}}}")
        space = Space.of({"variant": load_job(str(job), {}).search})
        return space.suggest(optuna.create_study().ask())[1].params[key]

    return from_job_file


@pytest.mark.parametrize(
    ("model", "key"), [(name, key) for name, family in FAMILIES.items() for key in family.defaults]
)
def test_every_parameter_can_be_a_value_a_list_or_a_range_in_a_job_file(suggest, model, key):
    wanted = EXAMPLES[key]
    forms = [wanted, f"[{wanted}, {wanted}]"]
    if not isinstance(wanted, str):
        forms.append(f"{{low: {wanted}, high: {wanted}}}")
    for form in forms:
        value = suggest(model, key, form)
        assert (value, type(value)) == (wanted, type(wanted))


@pytest.mark.parametrize(
    ("model", "key", "value"),
    [
        ("lstm", "activation", "relu"),
        ("lstm", "activation", "{low: 1, high: 2}"),
        ("lstm", "units", 0),
        ("lstm", "units", "null"),
        ("lstm", "vocabulary", "many"),
        ("fine_tuned", "epochs", 1.5),
        ("fine_tuned", "learning_rate", -1),
        ("svm", "C", "inf"),
    ],
)
def test_a_bad_parameter_is_named_before_any_training(suggest, model, key, value):
    with pytest.raises(InputError, match=f"`{key}` should be"):
        suggest(model, key, value)
