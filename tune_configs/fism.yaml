# FISM, tuned beside the floor.
data: demo
trials: 12
models:
  popularity:
  fism:
    search:
      embedding_size: [16, 32, 64]
      learning_rate: {low: 0.05, high: 0.5, log: true}
      regularization: {low: 0.0003, high: 0.03, log: true}
      alpha: [0.0, 0.25, 0.5]
