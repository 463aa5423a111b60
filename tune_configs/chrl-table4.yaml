# The CHRL paper's comparison on Goodbooks.
data: goodbooks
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
  source: The CHRL paper, Table 4
  claim: CHRL beats every baseline, and HRL falls below NAIS.
  protocol: {ranking: sampled}
  departures:
    - nais, hrl and chrl learn from one target a user. The other baselines cannot, and use them all.
    - The paper gives no settings for its baselines, so ours have their defaults.
    - It does not say which collaborative filtering its CF is; ours is item-knn.
  metrics: [hr@5, hr@10, ndcg@5, ndcg@10]
  data:
    Goodbooks:
      users: 48871
      interactions: 912705
      rows:
        CF: {entry: item-knn, mean: [0.4070, 0.5749, 0.1004, 0.1214]}
        FISM: {entry: fism, mean: [0.4017, 0.5442, 0.2791, 0.3251]}
        NAIS: {entry: nais, mean: [0.3546, 0.4988, 0.2429, 0.2894]}
        Light-GCN: {entry: lightgcn, mean: [0.4294, 0.5925, 0.2821, 0.3460]}
        HRL-NAIS: {entry: hrl, mean: [0.2155, 0.3216, 0.1646, 0.1927]}
        CHRL: {entry: chrl, mean: [0.4811, 0.7013, 0.3682, 0.4388]}
