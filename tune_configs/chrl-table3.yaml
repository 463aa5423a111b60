# The CHRL paper's comparison on its school data. That is private: give a loan log as --data.
data: school-like
protocol: {ranking: sampled}
objective: hr@10
models:
  nais:
    settings: &paper {targets: last} # as in the HRL code; the defaults are the paper's Table 2
  popularity:
  item-knn:
  fism:
  lightgcn:
  hrl:
    settings: *paper
  chrl:
    settings: *paper
paper:
  source: The CHRL paper, Table 3
  claim: CHRL beats every baseline, and HRL comes second.
  protocol: {ranking: sampled}
  departures:
    - nais, hrl and chrl learn from one target a user. The other baselines cannot, and use them all.
    - The paper gives no settings for its baselines, so ours have their defaults.
    - It does not say which collaborative filtering its CF is; ours is item-knn.
  metrics: [hr@5, hr@10, ndcg@5, ndcg@10]
  data:
    private school data:
      rows:
        CF: {entry: item-knn, mean: [0.4518, 0.4877, 0.2856, 0.2736]}
        FISM: {entry: fism, mean: [0.2358, 0.3238, 0.1771, 0.2052]}
        NAIS: {entry: nais, mean: [0.2149, 0.2860, 0.1599, 0.1828]}
        Light-GCN: {entry: lightgcn, mean: [0.4702, 0.5890, 0.3231, 0.3768]}
        HRL-NAIS: {entry: hrl, mean: [0.6509, 0.7834, 0.4722, 0.5156]}
        CHRL: {entry: chrl, mean: [0.8293, 0.9212, 0.5909, 0.6213]}
