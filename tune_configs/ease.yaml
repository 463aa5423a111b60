# EASE, tuned beside the floor. `--set recency_decay=1` keeps it plain.
data: demo
trials: 24
models:
  popularity:
  ease:
    search:
      regularization: {low: 10.0, high: 10000.0, log: true}
      recency_decay: [0.5, 0.7, 0.8, 0.9, 0.97, 1.0]
