# Where figures like the CHRL paper's can come from. Each reviser is fitted once and scored twice:
# label-free, and with the public HRL code's label leak. The second score is INVALID.
data: goodbooks
protocol: {ranking: sampled, label_leak: true}
objective: hr@10
models:
  # As the paper describes them. Joint training gives NAIS five more epochs, so a control has them.
  nais:
    settings: &paper {targets: last}
    variants:
      nais-longer: {epochs: 25}
  popularity:
  hrl:
    settings: *paper
  chrl:
    settings: *paper
  # Nearer to the HRL code, which keeps NAIS's best checkpoint and not its last. These settings
  # were chosen, on Goodbooks' validation data, because they show the leak.
  nais-early:
    model: nais
    settings: &early {targets: last, epochs: 7}
    variants:
      nais-early-longer: {epochs: 12}
  hrl-early:
    model: hrl
    settings: {<<: *early, agent_learning_rate: 0.001, agent_epochs: 30} # that code's defaults
  chrl-early:
    model: chrl
    settings: {<<: *early, categories_in_rewards: false}
paper:
  source: The CHRL paper, Tables 4 and 5
  claim: HRL is unstable, and CHRL is stable and far better than NAIS.
  protocol: {ranking: sampled}
  departures:
    - The leak is in the public HRL code. CHRL's is private, so for CHRL it is an inference.
    - The early entries stop NAIS after 7 epochs, not 20, and have settings that show the leak.
  metrics: [hr@5, hr@10, ndcg@5, ndcg@10]
  data:
    Goodbooks:
      users: 48871
      interactions: 912705
      rows:
        NAIS: {entry: [nais, nais-early], mean: [0.3546, 0.4988, 0.2429, 0.2894]}
        HRL-NAIS: {entry: [hrl, hrl-early], mean: [0.2155, 0.3216, 0.1646, 0.1927]}
        CHRL: {entry: [chrl, chrl-early], mean: [0.4811, 0.7013, 0.3682, 0.4388]}
    private school data:
      rows:
        HRL:
          entry: [hrl, hrl-early]
          mean: [0.2482, 0.3292, 0.1785, 0.2045]
          sd: [0.2043, 0.2374, 0.1473, 0.1581]
        CHRL:
          entry: [chrl, chrl-early]
          mean: [0.7777, 0.9020, 0.5372, 0.5782]
          sd: [0.0373, 0.0133, 0.0538, 0.0430]
