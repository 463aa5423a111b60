# NAIS over its learning rate, size and smoothing.
data: demo
trials: 8
models:
  popularity:
  nais:
    search:
      learning_rate: {low: 0.01, high: 0.2, log: true}
      embedding_size: [16, 32]
      beta: {low: 0.0, high: 1.0}
