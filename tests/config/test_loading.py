import pytest

from textmill.config.loading import load_job, parse_assignment
from textmill.errors import InputError


def job_file(folder, text):
    (folder / "tickets.yaml").write_text(text)
    return str(folder / "tickets.yaml")


def test_paths_are_relative_to_the_file_and_flags_override_it(tmp_path):
    (tmp_path / "stop.txt").touch()
    text = "data: rows.csv\ntext: body\nbudget: 9\nsplit: {folds: 3}\n"
    text += "search: {steps: ['stop_words:stop.txt']}"
    job = load_job(job_file(tmp_path, text), dict([parse_assignment("split.share=0.1")], budget=5))
    assert (job.name, job.data, job.text) == ("tickets", str(tmp_path / "rows.csv"), ["body"])
    assert (job.budget, job.split.share, job.split.folds) == (5, 0.1, 3)
    assert job.search["steps"] == [f"stop_words:{tmp_path / 'stop.txt'}"]


def test_labels_in_a_job_file_stay_as_typed(tmp_path):
    job = load_job(
        job_file(tmp_path, "data: d\npositive: no\nmin_recall: {007: 0.9}\nblend: no"), {}
    )
    assert (job.positive, job.min_recall, job.blend) == ("no", {"007": 0.9}, False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("data: d\nbugdet: 5", "Did you mean budget"),
        ("data: d\nmetric: f1", "macro_f1"),
        ("data: d\nname: ../up", "use letters"),
        ("data: d\nlabel: a\nlabel_rule: b > 1", "not both"),
        ("text: body", "--data"),
        ("data: [", "not valid YAML"),
        ("- data", "keys and values"),
    ],
)
def test_a_bad_job_is_explained(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load_job(job_file(tmp_path, text), {})


def test_a_yaml_error_quotes_no_secret(tmp_path):
    with pytest.raises(InputError, match="line 2") as raised:
        load_job(job_file(tmp_path, "data: d\nwebhook: https://127.0.0.1/hunter2: x"), {})
    assert "hunter2" not in str(raised.value)


def test_the_recorded_form_holds_no_secret():
    settings = {
        "webhook": "https://127.0.0.1/hunter2",
        "test": "https://127.0.0.1/t.csv?sig=hunter2",
    }
    job = load_job("postgresql://me:hunter2@127.0.0.1/db", settings)
    assert "hunter2" not in job.model_dump_json()
    assert "hunter2" in job.data
