# The CHRL paper's study of learning rates, which it reports in words only.
data: school-like
protocol: {ranking: sampled}
objective: hr@10
models:
  nais:
    settings: &paper {targets: last} # as in the HRL code; the defaults are the paper's Table 2
    grid: {learning_rate: [0.02, 0.005, 0.1]}
  chrl:
    settings: *paper
    grid: {agent_learning_rate: [0.001, 0.01, 0.05, 0.5]}
paper:
  source: The CHRL paper, section 5.3
  claim: NAIS learns fastest at 0.02. The agent is slow below 0.05, and unstable above it.
  protocol: {ranking: sampled}
  departures:
    - The paper names only the rates that it chose; the others are ours.
  data:
    private school data: {}
