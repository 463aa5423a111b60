# The CHRL paper's study of the number of categories, on its private school data.
data: school-like
protocol: {ranking: sampled}
objective: hr@10
models:
  nais:
    settings: &paper {targets: last} # as in the HRL code; the defaults are the paper's Table 2
  chrl:
    settings: *paper
    grid: {categories: [10000, 5000, 2000, 1000]}
paper:
  source: The CHRL paper, Table 7
  claim: 2,000 categories are best; too many or too few do harm.
  protocol: {ranking: sampled}
  metrics: [hr@5, hr@10, ndcg@5, ndcg@10]
  data:
    private school data:
      rows:
        10,000 categories:
          entry: chrl
          cell: {categories: 10000}
          mean: [0.3460, 0.4057, 0.2351, 0.2576]
        5,000 categories:
          entry: chrl
          cell: {categories: 5000}
          mean: [0.6528, 0.7021, 0.4953, 0.5182]
        2,000 categories:
          entry: chrl
          cell: {categories: 2000}
          mean: [0.8293, 0.9212, 0.5909, 0.6213]
        1,000 categories:
          entry: chrl
          cell: {categories: 1000}
          mean: [0.8053, 0.8974, 0.5680, 0.5926]
