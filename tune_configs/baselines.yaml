# Every baseline with its defaults. Each also has a search under its own name.
data: demo
models:
  popularity:
  global-average:
  item-knn:
  user-knn:
  ease:
  fism:
  lightgcn:
