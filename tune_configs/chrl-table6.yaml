# The CHRL paper's scores after each stage of training, on its private school data.
data: school-like
protocol: {ranking: sampled}
objective: hr@10
models:
  nais:
    settings: &paper {targets: last} # as in the HRL code; the defaults are the paper's Table 2
  chrl:
    settings: *paper
    variants:
      before-joint: {joint_epochs: 0}
paper:
  source: The CHRL paper, Table 6
  claim: Revision improves greatly on NAIS, and joint training adds more.
  protocol: {ranking: sampled}
  metrics: [hr@5, hr@10, ndcg@5, ndcg@10]
  data:
    private school data:
      rows:
        Basic recommender: {entry: nais, mean: [0.2149, 0.2860, 0.2860, 0.1828]}
        Sequence modification: {entry: before-joint, mean: [0.7583, 0.8208, 0.5527, 0.5826]}
        Joint training: {entry: chrl, mean: [0.8293, 0.9212, 0.5909, 0.6213]}
