# hybrid's settings, searched beside its defaults. Give it a catalogue with --items.
data: demo
trials: 12
models:
  chrl-plus:
  hybrid:
    search:
      regularization: {low: 0.05, high: 2, log: true}
      hidden_size: [16, 32, 64]
      epochs: [4, 6, 10]
      embedding_size: [32, 64, 128]
