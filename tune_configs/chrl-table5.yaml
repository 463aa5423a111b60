# The CHRL paper's ten runs of HRL and CHRL on its private school data, beside their base model.
data: school-like
protocol: {ranking: sampled}
objective: hr@10
models:
  nais:
    settings: &paper {targets: last} # as in the HRL code; the defaults are the paper's Table 2
  hrl:
    settings: *paper
  chrl:
    settings: *paper
paper:
  source: The CHRL paper, Table 5
  claim: HRL is unstable, and clustering makes it stable and far better.
  protocol: {ranking: sampled}
  metrics: [hr@5, hr@10, ndcg@5, ndcg@10]
  data:
    private school data:
      rows:
        HRL:
          entry: hrl
          mean: [0.2482, 0.3292, 0.1785, 0.2045]
          sd: [0.2043, 0.2374, 0.1473, 0.1581]
        CHRL:
          entry: chrl
          mean: [0.7777, 0.9020, 0.5372, 0.5782]
          sd: [0.0373, 0.0133, 0.0538, 0.0430]
