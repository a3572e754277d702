"""Stands in for a person at the labelling page."""

import time


def wait_for(session, condition):
    """The session's progress, once it meets the condition."""
    deadline = time.monotonic() + 90
    while not condition(progress := session.progress("watcher")):
        assert time.monotonic() < deadline, progress
        time.sleep(0.005)
    return progress


def wait_until_learned(session):
    return wait_for(session, lambda progress: progress["learned"] == progress["done"])


def text_of(task):
    return task["texts"][0][1]


def label_some(session, table, count, person="ann"):
    """Give the table's own labels to the next rows, and return the tasks that were shown."""
    answers, tasks = dict(zip(table["text"], table["label"], strict=True)), []
    wait_until_learned(session)
    view = session.next(person)
    for _ in range(count):
        tasks.append(task := view["task"])
        view = session.label(person, task["id"], [answers[text_of(task)]])
        wait_until_learned(session)
    return tasks
