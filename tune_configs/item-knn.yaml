# Item neighbours, tuned beside the floor. `--set recency_decay=1` keeps them plain.
data: demo
trials: 40
models:
  popularity:
  item-knn:
    search:
      neighbours: {low: 10, high: 2000, log: true}
      shrinkage: [0, 3, 10, 30, 100]
      asymmetry: {low: 0.2, high: 0.9}
      user_damping: {low: 0.0, high: 1.0}
      recency_decay: [0.5, 0.7, 0.8, 0.9, 0.97, 1.0]
