# How far mean ratings are drawn towards the overall mean. Needs data with ratings.
data: demo
trials: 8
models:
  popularity:
  global-average:
    search:
      shrinkage: {low: 1.0, high: 1000.0, log: true}
