"""The last step of tuning: calibrate and measure each finalist, and choose one."""

import tempfile
from dataclasses import replace
from pathlib import Path

from textmill import parts
from textmill.config.job import Job
from textmill.evaluation.goal import Judgement
from textmill.models.latency import latency_ms
from textmill.models.model import Model
from textmill.training.finalists import Finalist, common_rows
from textmill.training.records import FittedModel
from textmill.training.workspace import Workspace


def hold_contest(
    finalists: list[Finalist], workspace: Workspace, job: Job
) -> tuple[list[FittedModel], Finalist, Judgement]:
    """The winner is the best on validation of those that are fast enough.

    A tie goes to the earlier, which is the smaller. If none is fast enough it is the fastest, which
    the gate then refuses.
    """
    goal, targets = workspace.goal, workspace.targets
    common = common_rows(finalists)
    contenders, judgements, ranks = [], [], []
    for finalist in finalists:
        judgement = goal.judge(finalist.scores, targets[finalist.rows])
        model = Model(
            workspace.materials.inputs,
            goal.classes,
            finalist.fit(),
            judgement.calibration,
            judgement.rule,
            job.label_type,
        )
        # Each is fitted to the common rows alone here, so that none has the advantage of more.
        on_common = judgement
        if len(common) < len(finalist.rows):
            on_common = goal.judge(finalist.scores_on(common), targets[common])
        latency, megabytes = _measure_saved(model, workspace)
        score = on_common.predictions.score(job.metric)
        contenders.append(FittedModel(finalist.name, model, score, latency, megabytes))
        judgements.append(judgement)
        too_slow = latency > (job.max_latency_ms or float("inf"))
        ranks.append((latency if too_slow else 0, -on_common.objective))
    winner = ranks.index(min(ranks))
    contenders[winner] = replace(contenders[winner], chosen=True)
    return contenders, finalists[winner], judgements[winner]


def _measure_saved(model: Model, workspace: Workspace) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        parts.save(model, folder)
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        return latency_ms(parts.load(Model, folder).answers, workspace.batch), megabytes
