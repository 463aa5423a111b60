# The gridworld paper's learning curves: Q-learning against SARSA.
data: [ml-100k, ml-1m]
protocol: {split: cold-start}
models:
  gridworld:
    grid: {grid_size: [20, 30]} # the paper's for ML-100K and for ML-1M
    variants:
      sarsa: {rule: sarsa}
paper:
  source: The gridworld paper, Figure 2
  claim: Q-learning and SARSA learn almost identically.
  protocol: {split: cold-start}
  departures:
    - The paper gives no discount, epsilon or episode length, so returns don't compare with its own.
  data:
    ML-100K: {users: 943, interactions: 100000}
    ML-1M: {users: 6040, interactions: 1000209}
