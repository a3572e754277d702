# Will a tweet go viral? The input is a twint export. Run it with --data TRAIN --test TEST.
text: tweet
label_rule: likes_count + retweets_count > 50  # known only afterwards, so refused as features
feature: [date, time, urls, photos, hashtags]
feature_kinds: {urls: list, photos: list, hashtags: list}
fill_gaps: true
metric: roc_auc
preset: fast
budget: 90

search:
  steps: [drop_urls, lower, word_tokens, stop_words, drop_punctuation, lemmatise]
  words: 1
  chars: null
  weighting: tfidf
  min_df: 1
  k: null
  length: true
  column_parts: [date.month, time.hour, urls.count, photos.count, hashtags.count]
  column_weight: 1
  nb_weight: 0
  class_weight: none
  model: multinomial_nb
  alpha: 1

all_variants: true
blend: false
variants:
  majority: {words: null, model: majority}
  columns: {words: null}
  columns, PCA: {words: null, standardise: true, pca: 2}
  columns and TF-IDF: {}
  columns and TF-IDF, PCA: {standardise: true, pca: 2}
