# LightGCN, tuned beside the floor.
data: demo
trials: 12
models:
  popularity:
  lightgcn:
    search:
      layers: {low: 1, high: 4}
      learning_rate: {low: 0.005, high: 0.08, log: true}
      regularization: {low: 0.00001, high: 0.01, log: true}
