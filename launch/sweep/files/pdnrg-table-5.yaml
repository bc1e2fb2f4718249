# PD-NRG's Table 5: predicted plans. First train the seq2seq planner:
#   djax pdnrg train-planner --data topical-chat --out runs/planner
command: pdnrg train
settings: {data: topical-chat, recipe: paper}
eval:
  - {split: test_freq, samples: 1, plan: kd-da-p}
  - {split: test_freq, samples: 1, plan: simple}
  - {split: test_freq, samples: 1, plan: propq}
  - {split: test_freq, samples: 1, plan: allq}
  - {split: test_freq, samples: 1, plan: runs/planner}
