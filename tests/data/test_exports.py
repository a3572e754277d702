"""Which of a labelling tool's annotations become labels."""

import json

import pandas as pd
import pytest

from tests.data.saving import json_lines, save, zipped
from textmill.config.reading import ReadOptions
from textmill.data.exports.annotations import DISAGREEMENT, REPEAT
from textmill.data.reading import read_chunks
from textmill.data.source_info import source_info
from textmill.errors import InputError


def labels(table):
    return dict(zip(table["text"], table["label"], strict=True))


def annotation(*choices, question="topic", **flags):
    return {"result": [{"from_name": question, "value": {"choices": list(choices)}}]} | flags


def tasks(**annotations):
    guess = [annotation("guess")]
    return json.dumps(
        [
            {"id": text, "data": {"text": text}, "annotations": each, "predictions": guess}
            for text, each in annotations.items()
        ]
    )


def answers(*rows):
    return json_lines(
        dict(zip(["text", "label", "answer"], row.split(), strict=True)) for row in rows
    )


def test_label_studio_keeps_the_majority_of_the_annotations_that_count(read, tmp_path):
    export = tasks(
        tie=[annotation("a"), annotation("b")],
        most=[annotation("a"), annotation("b"), annotation("b")],
        truth=[annotation("a", ground_truth=True), annotation("b"), annotation("b")],
        skipped=[annotation("a", was_cancelled=True)],
        redone=[annotation("a", was_cancelled=True), annotation("b")],
        new=[],
    )
    table = read(export, "a.json")
    assert labels(table) == {"most": "b", "truth": "a", "redone": "b", "new": ""}
    assert list(table.index) == [2, 3, 5, 6]
    assert source_info(table).left_out == {
        DISAGREEMENT: 1,
        "skipped or cancelled in Label Studio": 1,
    }
    [chunk] = read_chunks(str(tmp_path / "a.json"), ReadOptions(), expected=["text"])
    assert chunk["text"].tolist() == ["tie", "most", "truth", "skipped", "redone", "new"]


def test_each_of_several_labels_needs_its_own_majority(read):
    export = tasks(
        both=[annotation("a", "b"), annotation("b", "a"), annotation("c")],
        one=[annotation("a", "b"), annotation("a")],
        none=[{"result": []}],
    )
    assert labels(read(export, "a.json")) == {"both": '["a", "b"]', "one": '["a"]', "none": "[]"}


def test_a_name_that_holds_a_comma_stays_whole(read):
    assert labels(read(tasks(x=[annotation("fees, rates")]), "a.json")) == {"x": '["fees, rates"]'}


def test_the_user_chooses_among_several_questions(read):
    results = annotation("fees")["result"] + annotation("sad", question="mood")["result"]
    export = tasks(x=[{"result": results}], y=[{"result": results}])
    with pytest.raises(InputError, match=r"\['topic', 'mood'\].*--label"):
        read(export, "a.json")
    assert read(export, "a.json", ["data.text", "mood"])["mood"].tolist() == ["sad", "sad"]


def test_label_studio_rows_of_one_task_are_voted_on(read):
    rows = [
        (1, "one", "a"),
        (1, "one", "b"),
        (1, "one", "b"),
        (2, "two", '{"taxonomy": [["a", "b"]]}'),
    ]
    frame = pd.DataFrame(rows, columns=["id", "text", "topic"])
    frame = frame.assign(annotation_id=range(4), annotator=range(4), lead_time=1, source="web")
    table = read(frame.to_csv(index=False))
    assert labels(table) == {"one": "b", "two": "a/b"}
    assert source_info(table).left_out == {REPEAT: 2}


def test_the_columns_that_a_job_names_in_a_flat_export_are_not_taken_for_the_label(read):
    named = {"review": ["Well, it is late", "No, it is lost"], "price": ["1,5", "1,5"]}
    frame = pd.DataFrame(named | {"id": [1, 2], "topic": "post", "annotation_id": [1, 2]})
    export = frame.assign(annotator=1, lead_time=1).to_csv(index=False)
    table = read(export, expected=list(named))
    assert table[list(named)].to_dict("list") == named
    assert "label" not in table and table["topic"].tolist() == ["post", "post"]
    assert read(export, expected=[*named, "label"])["label"].tolist() == ["post", "post"]


def test_prodigy_joins_the_labels_accepted_for_a_text(read):
    export = answers(
        "x a accept", "x b accept", "x c reject", "y a reject", "z b ignore", "w c accept"
    )
    table = read(export, "a.jsonl")
    assert labels(table) == {"x": '["a", "b"]', "w": '["c"]'}
    assert source_info(table).left_out == {
        REPEAT: 1,
        "rejected in Prodigy": 2,
        "ignored in Prodigy": 1,
    }


def test_with_one_label_in_prodigy_a_rejection_is_the_other_class(read):
    export = answers("x a accept", "y a reject", "z a ignore", "w a accept", "w a reject")
    assert labels(read(export, "a.jsonl")) == {"x": "a", "y": "not a"}
    assert "ignore" not in read(export, "a.jsonl", ["answer"])["answer"].tolist()


def test_an_answer_column_of_another_kind_is_not_prodigys(read):
    table = read(answers("x a yes", "y b reject"), "a.jsonl")
    assert (len(table), source_info(table).format) == (2, "JSON Lines")


def test_doccano_annotators_vote_across_their_files(read):
    def annotator(*chosen):
        rows = enumerate(zip("xyzw", chosen, strict=True))
        return json_lines(
            {"id": n, "text": a, "label": list(b), "Comments": []} for n, (a, b) in rows
        )

    files = {"ann.jsonl": annotator("a", "a", "", ""), "bob.jsonl": annotator("a", "b", "b", "")}
    table = read(zipped(files), "a.zip")
    assert labels(table) == {"x": "a", "z": "b", "w": ""}
    assert source_info(table).left_out == {REPEAT: 4, DISAGREEMENT: 1}


def test_labels_on_parts_of_texts_are_refused(read):
    with pytest.raises(InputError, match="parts of texts"):
        read(
            json_lines([{"id": 1, "text": "a", "label": [[0, 1, "X"]], "Comments": []}]), "a.jsonl"
        )


def test_argilla_counts_only_submitted_responses(read):
    def record(text, values, statuses):
        responses = {"q.responses": values, "q.responses.status": statuses}
        return {"text": text, "q.responses.users": [], "q.suggestion": "guess"} | responses

    export = [
        record("x", ["a", "b", "b"], ["submitted", "draft", "discarded"]),
        record("y", ["a"], ["discarded"]),
        record("z", None, None),
    ]
    table = read(json.dumps(export), "a.json")
    assert labels(table) == {"x": "a", "z": ""}
    assert source_info(table).left_out == {"discarded in Argilla": 1}


def test_rasa_examples_lose_their_entity_marks(read):
    export = """nlu:
- intent: no
  examples: |
    - not to [Oslo](city) or [Rome]{"entity": "city"} [sic]
- synonym: city
  examples: |
    - town
- intent: yes
  examples:
  - text: |
      go on
"""
    assert labels(read(export, "nlu.yml")) == {"not to Oslo or Rome [sic]": "no", "go on": "yes"}


def test_an_export_and_a_plain_file_can_be_read_together(read, tmp_path):
    files = {
        "1.jsonl": answers("x a accept", "y b reject"),
        "2.jsonl": '{"text": "z", "label": "b"}',
    }
    table = read(files, "exports")
    assert labels(table) == {"x": "a", "z": "b"}
    assert source_info(table).row_files()[1] == f"{tmp_path}/exports/2.jsonl"


def test_nested_fields_have_dotted_names(read, tmp_path):
    export = json_lines(
        {"post": {"body": text, "by": {"name": "n"}}, "tags": [{"name": "a"}], "score": {"a": 1}}
        for text in "xy"
    )
    assert set(read(export, "a.jsonl")) == {"post.body", "post.by.name", "tags", "score"}
    paths = ["Post.Body", "tags.name", "tags.0.name", "score.a"]
    assert read(export, "a.jsonl", paths)[paths].iloc[0].tolist() == ["x", '["a"]', "a", "1"]
    [chunk] = read_chunks(save(tmp_path / "a.jsonl", export), ReadOptions(), expected=["post.body"])
    assert list(chunk) == ["post", "tags", "score", "post.body"]


def test_an_object_of_quoted_scores_stays_one_column(read):
    assert list(read('{"text": "x", "topics": {"a": "0.9", "b": "0"}}', "a.jsonl")) == [
        "text",
        "topics",
    ]


def test_an_export_that_pandas_saved_as_csv_keeps_its_lists(read):
    record = {"text": "x", "q.responses": ["a", "b"], "q.responses.users": ["u", "v"]}
    record["q.responses.status"] = ["draft", "submitted"]
    assert labels(read(pd.DataFrame([record]).to_csv(index=False))) == {"x": "b"}


def test_a_flat_export_keeps_the_name_of_its_text_column(read):
    export = "id,review,topic,annotation_id,annotator,lead_time\n"
    export += "".join(f"{n // 3},it came late {n // 3},post,{n},1,1\n" for n in range(12))
    table = read(export)
    assert (table["review"].iloc[-1], table["label"].tolist()) == ("it came late 3", ["post"] * 4)
    assert "questions" not in " ".join(source_info(table).notes)


def test_doccano_annotators_vote_on_names_that_hold_a_hash(read):
    export = "id,text,label,Comments\n1,x,C##Go,\n2,y,issue #4,\n"
    table = read(zipped({"ann.csv": export, "bob.csv": export}), "a.zip")
    assert labels(table) == {"x": '["C#", "Go"]', "y": '["issue #4"]'}


def test_a_rasa_projects_data_folder_gives_its_examples(read):
    files = {"nlu.yml": "nlu:\n- intent: a\n  examples: |\n    - x\n", "rules.yml": "rules: []"}
    assert labels(read(files, "data")) == {"x": "a"}


def test_a_text_that_mentions_a_fasttext_label_is_left_whole(read):
    lines = ["what does __label__a mean", "hello", "thanks"]
    assert read("\n".join(lines), "a.txt")["1"].tolist() == lines
