"""The job file that `textmill init` writes."""

import json
import os
from pathlib import Path

from textmill.config.job import Job
from textmill.config.reading import ReadOptions

_TEMPLATE = """\
# Run with `textmill train` or `textmill schedule`. Paths are relative to this file.
name: {name}
data: {data}
{layout}
text: {text}
label: {label}  # several 0/1 columns make a multi-label job

# Numbers, categories, dates, times and lists to learn from too. Name only columns that will be
# known at prediction time. The other columns are: {others}
# feature: []
# id: ticket_id  # of rows with the same id, only the last is used

metric: macro_f1  # or accuracy, macro_recall, roc_auc, average_precision, log_loss
preset: balanced  # fast: n-grams, 30 s; balanced: adds an encoder, 300 s; best: fine-tunes, 1,200 s
# budget: 120  # seconds
# max_latency_ms: 5
# min_precision: 0.95  # withhold answers until this share of those given is right
# reject_unfamiliar: 0.05  # withhold them for texts stranger than 95% of ordinary ones

# split:
#   group: customer  # or `time: created`, to hold out the newest rows

# cron: "0 3 * * *"
# timezone: Europe/London
# webhook: ${{SLACK_WEBHOOK_URL}}
"""


def job_template(job: Job, columns: list[str], folder: Path) -> str:
    """The YAML for a job whose text and label columns are chosen, to be saved in `folder`."""
    data = job.model_dump(mode="json")["data"]
    if "://" not in data and not data.startswith("${") and not Path(data).is_absolute():
        data = os.path.relpath(data, folder)
    layout = job.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
    return _TEMPLATE.format(
        name=_quoted(job.name),
        data=_quoted(data),
        layout="".join(f"{key}: {_quoted(value)}\n" for key, value in layout.items()),
        text=_quoted(job.text),
        label=_quoted(job.label),
        others=_quoted([name for name in columns if name not in job.text + job.label]),
    )


def _quoted(value: object) -> str:
    """The value as JSON, which is valid YAML, on one line whatever characters it holds."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)
