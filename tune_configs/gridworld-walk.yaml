# Does the learned walk help? Each variant visits as many states as the entry that it varies.
data: demo
protocol: {split: cold-start}
seeds: 10
models:
  gridworld:
    variants:
      random-walk: {walk: random}
      starts-only: {walk: none}
  gridworld-plus:
    variants:
      plus-random-walk: {walk: random}
      plus-starts-only: {walk: none}
  # With few states the choice of each matters most.
  plus-4-states:
    model: gridworld-plus
    settings: {visited_states: 4}
    variants:
      4-random-walk: {walk: random}
      4-starts-only: {walk: none}
      # The walk may only be finding large states, which this finds without learning.
      4-large-starts: {walk: none, size_prior: 0.05}
