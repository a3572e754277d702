"""What Keras itself computes. Run in a child process, to keep TensorFlow out of the tests' own."""

import numpy as np

from textmill.neural import lstm
from textmill.neural.bert import Bert
from textmill.neural.packing import pack


def results(checkpoint, sequences):
    """The mean state of each sequence, packed; then an LSTM's scores beside its export's."""
    (batch,) = pack(enumerate(sequences), (2, 32))
    bert = Bert(checkpoint)
    states = bert(bert.embed(batch.ids, batch.positions), batch.segments).numpy()
    places = np.argsort(batch.rows)
    yield np.array([states[batch.segments.ravel() == place].mean(axis=0) for place in places])

    model = lstm.build(np.random.default_rng(0).normal(size=(9, 5)), units=7, classes=3)
    logits = model(np.array([[3, 8, 1, 4], [2, 5, 0, 0]]))
    for activation in ("sigmoid", "softmax", "tanh"):
        output = lstm.Output(activation, multilabel=False)
        exported = lstm.export(model, output).run([[3, 8, 1, 4], [2, 5]])
        yield activation, logits.numpy(), output(logits).numpy(), exported
