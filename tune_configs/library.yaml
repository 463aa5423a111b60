# The methods worth using on a loan log, judged on its latest loans. Takes minutes.
data: demo
protocol: {split: time, min_readers: 3} # as a saved model serves its lists
seeds: 10
trials: 16
models:
  popularity:
  item-knn:
    search: &neighbours
      neighbours: {low: 20, high: 500, log: true}
      shrinkage: [0, 3, 10, 30]
      asymmetry: {low: 0.2, high: 0.8}
      recency_decay: [0.7, 0.85, 0.95, 1.0]
  user-knn:
    search: *neighbours
  ease:
    trials: 4 # each inverts a matrix of all item pairs
    search:
      regularization: {low: 10, high: 500, log: true}
      recency_decay: [0.85, 0.95, 1.0]
  gridworld-plus:
  chrl-plus:
  hybrid:
