# Tweet sentiment in three classes: the 500 best words by chi², three lexicon counts, three models.
# Word lists are looked for beside this file, then in TEXTMILL_RESOURCES. docs/reference-systems.md
# says where they and the data come from. Run it with --data TRAIN --test TEST.
text: text
label: label
metric: macro_recall
preset: fast
budget: 90

search:
  # In this order each step still sees what it needs: a URL before its digits go, `8)` before numbers.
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
  words: 1
  chars: null
  min_df: 1
  k: 500  # `--set search.k="{low: 100, high: 20000, log: true}"` lets Optuna find it
  lexicons: [lexicons/positive-words.txt, lexicons/negative-words.txt, lexicons/bad-words.txt]
  nb_weight: 0
  class_weight: none
  alpha: 1
  smoothing: 1e-9
  C: 1

all_variants: true
blend: false
variants:
  counts, multinomial NB: {weighting: counts, model: multinomial_nb}
  counts, Gaussian NB: {weighting: counts, model: gaussian_nb}
  counts, passive-aggressive: {weighting: counts, model: passive_aggressive}
  TF-IDF, multinomial NB: {weighting: tfidf, model: multinomial_nb}
  TF-IDF, Gaussian NB: {weighting: tfidf, model: gaussian_nb}
  TF-IDF, passive-aggressive: {weighting: tfidf, model: passive_aggressive}
