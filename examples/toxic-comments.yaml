# Toxic comments: L2 logistic regression over four representations.
# The vectors are looked for beside this file, then in TEXTMILL_RESOURCES. Run it with --data TRAIN.
text: comment_text
label: toxic
metric: roc_auc
preset: fast
budget: 60

search:
  steps: [lower, separators, letters_only, stop_words]
  words: 1-2
  chars: null
  min_df: 0.00039  # 50 rows of the original's 128,000
  max_df: 0.99
  max_terms: 5000
  k: null
  nb_weight: 0
  class_weight: none
  model: logistic
  C: 1

all_variants: true
blend: false
variants:
  counts: {weighting: counts}
  TF-IDF: {weighting: tfidf}
  GloVe sum: &glove
    words: null
    weighting: tfidf
    vectors: glove/glove.6B.100d.top50k.txt.gz
  GloVe by TF-IDF: {<<: *glove, vector_weighting: tfidf}
