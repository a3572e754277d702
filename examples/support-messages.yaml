# The demo. The messages are model-written and model-labelled, so its scores say nothing of quality.
name: support
data: support-messages.csv
text: text
label: label
preset: fast
trials: 12
