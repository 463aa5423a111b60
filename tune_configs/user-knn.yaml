# User neighbours, tuned beside the floor. `--set recency_decay=1` keeps them plain.
data: demo
trials: 40
models:
  popularity:
  user-knn:
    search:
      neighbours: {low: 10, high: 500, log: true}
      shrinkage: [0, 3, 10, 30, 100]
      asymmetry: {low: 0.1, high: 0.8}
      recency_decay: [0.5, 0.7, 0.8, 0.9, 0.97, 1.0]
