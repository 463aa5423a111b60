# The bicluster gridworld on cold start, tuned with Optuna beside tuned neighbours.
data: demo
protocol: {split: cold-start}
seeds: 10
trials: 12
models:
  popularity:
  user-knn:
    search:
      neighbours: {low: 20, high: 300, log: true}
      asymmetry: {low: 0.3, high: 0.8}
      shrinkage: [0, 10, 50]
  gridworld:
    search:
      grid_size: [10, 20, 30]
      min_users: [2, 5, 10, 20]
      min_items: [2, 3, 5]
      learning_rate: {low: 0.05, high: 1.0, log: true}
      epsilon: {low: 0.01, high: 0.5, log: true}
  gridworld-plus:
    search:
      grid_size: [10, 20, 30]
      min_users: [2, 5, 10]
      min_items: [1, 2]
      learning_rate: {low: 0.05, high: 1.0, log: true}
      epsilon: {low: 0.01, high: 0.5, log: true}
      embedding_size: [16, 32, 64]
