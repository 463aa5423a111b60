# The gridworld paper's cold-start table, with popularity as the floor that it lacks.
data: [ml-100k, ml-1m]
protocol: {split: cold-start}
models:
  popularity:
  global-average:
  user-knn:
  item-knn:
  gridworld:
    grid: {grid_size: [20, 30]} # the paper's for ML-100K and for ML-1M
  gridworld-plus:
paper:
  source: The gridworld paper, section 5.4
  claim: The gridworld beats global-average, user-based and item-based lists in cold start.
  protocol: {split: cold-start}
  departures:
    - The split is our reading of the paper's, whose wording allows others.
    - The paper gives no settings for its baselines, so ours have their defaults.
  metrics: [precision@30, recall@30]
  data:
    ML-100K:
      users: 943
      interactions: 100000
      rows:
        Global-average: {entry: global-average, mean: [0.153, 0.102]}
        User-based: {entry: user-knn, mean: [0.187, 0.129]}
        Item-based: {entry: item-knn, mean: [0.193, 0.132]}
        Proposed: {entry: gridworld, cell: {grid_size: 20}, mean: [0.246, 0.169]}
    ML-1M:
      users: 6040
      interactions: 1000209
      rows:
        Global-average: {entry: global-average, mean: [0.161, 0.094]}
        User-based: {entry: user-knn, mean: [0.212, 0.119]}
        Item-based: {entry: item-knn, mean: [0.220, 0.124]}
        Proposed: {entry: gridworld, cell: {grid_size: 30}, mean: [0.277, 0.155]}
