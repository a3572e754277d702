# Tweet sentiment with a Keras LSTM started from GloVe. It needs the `deep` extra. The vectors are
# looked for beside this file, then in TEXTMILL_RESOURCES. Run it with --data TRAIN --test TEST.
text: text
label: label
metric: macro_recall
preset: fast
budget: 300

search:
  steps:
    - urls
    - mentions
    - emoticons
    - laughter
    - negations
    - drop_numbers
    - squeeze_repeats
    - drop_punctuation
    - drop_single_letters
    - drop_non_english
    - lower
    - tweet_tokens
    - lemmatise_by_pos
  model: lstm
  vocabulary: 5000
  units: 100
  vectors: glove/glove.6B.100d.top50k.txt.gz
  learning_rate: 0.002
  class_weight: none

all_variants: true
blend: false
variants:
  sigmoid: {activation: sigmoid}
  softmax: {activation: softmax}
  tanh: {activation: tanh}
