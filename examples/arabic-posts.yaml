# Topics of Arabic social-media posts: word counts and multinomial naive Bayes. The stemmer needs
# the `arabic` extra; the long stop list is looked for beside this file, then in TEXTMILL_RESOURCES.
# Run it with --data TRAIN --test TEST. `textmill serve arabic-posts` is its web page.
text: Content
label: Class
# class_names: {0: politics, 1: sport}  # for a file whose classes are numbered
metric: accuracy
preset: fast

search:
  words: 1
  chars: null
  weighting: counts
  min_df: 1
  k: null
  nb_weight: 0
  class_weight: none
  model: multinomial_nb
  alpha: 1

all_variants: true
blend: false
variants:
  no stop words:
    steps: [lower, drop_punctuation]
  NLTK stop words:
    steps: [lower, drop_punctuation, "stop_words:arabic"]
  NLTK stop words, stemmed:
    steps: [lower, drop_punctuation, "stop_words:arabic", arabic_light_stem]
  long stop list:
    steps: [lower, drop_punctuation, "stop_words:lexicons/arabic-stopwords-long.txt"]
