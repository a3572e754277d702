# The deployments for a team with a Prefect server and workers of its own; see docs/scheduling.md.
#
#     prefect worker start --pool textmill --type process
#     prefect deploy --all
#
# Workers need textmill installed, and the same TEXTMILL_HOME or MLFLOW_TRACKING_URI. Secrets belong
# in their environment, and in the job file as ${NAME}: Prefect shows parameters to everyone.
name: textmill

pull:  # paths below are relative to this; workers on other machines want a git_clone step instead
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $PWD }}"

definitions:
  work_pool: &work_pool
    name: textmill
  one_at_a_time: &one_at_a_time  # a run that falls due during another is dropped, not queued
    limit: 1
    collision_strategy: CANCEL_NEW

deployments:
  - name: retrain
    entrypoint: textmill.flows.retrain.retrain
    parameters:
      job_file: examples/support-messages.yaml
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC
    tags: [textmill]
    concurrency_limit: *one_at_a_time
    work_pool: *work_pool

  - name: score
    entrypoint: textmill.flows.score.score
    parameters:
      model: support
      source: examples/support-messages.csv
      output: scored.csv
    tags: [textmill]
    work_pool: *work_pool

  - name: drift
    entrypoint: textmill.flows.drift.drift
    parameters:
      job_file: examples/support-messages.yaml
      settings:
        drift.data: support-messages.csv  # beside the job file; name your prediction log here
    tags: [textmill]
    concurrency_limit: *one_at_a_time
    work_pool: *work_pool
