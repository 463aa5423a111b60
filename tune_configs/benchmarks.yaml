# A paper's main table: next-item accuracy on the field's standard data sets, under the protocol of
# the published figures. item-knn is searched, and the models that train have their defaults.
data: [amazon-beauty, amazon-sports, lastfm, ml-1m]
protocol: {refit: false, metrics: [ndcg@10, hr@10]}
seeds: 3
models:
  popularity:
  item-knn:
    trials: 12
    search:
      neighbours: {low: 50, high: 2000, log: true}
      shrinkage: [0, 10, 30, 100]
      recency_decay: [0.4, 0.55, 0.7, 0.85, 1.0]
  gru4rec:
  sasrec:
  chrl-plus:
  hybrid: # With --items bundled, it uses the attributes too.
