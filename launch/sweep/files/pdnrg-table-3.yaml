# PD-NRG's Table 3: every model of Table 2, with gold plans and plain top-p.
command: pdnrg train
settings: {data: topical-chat, recipe: paper}
cases:
  - {variant: baseline-turn}
  - {variant: baseline-sent}
  - {variant: acts}
  - {variant: flag}
  - {variant: topic}
  - {variant: acts, past_acts: true}
  - {variant: flag, past_acts: true}
  - {variant: topic, past_acts: true}
eval:
  - {split: test_freq, samples: 1}
  - {split: test_rare, samples: 1}
