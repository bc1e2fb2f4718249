# MD3's Table 2: each NLU with each policy, and the ablations.
command: md3 train
settings: {data: wikimovies, agent: paper}
seeds: [0, 1, 2]
cases:
  - attribute_belief: true
    eval:
      - {candidates: &counts [32, 64, 128], nlu: mrc, policy: rand}
      - candidates: *counts
        nlu: mrc
        policy: fixed
        order: &order [release_year, written_by, starred_actors, has_genre]
      - {candidates: *counts, nlu: mrc, policy: learned}
      - {candidates: *counts, policy: rand}
      - {candidates: *counts, policy: fixed, order: *order}
      - {candidates: *counts, policy: learned}
      - {candidates: *counts, policy: no-uncertainty}
      - {candidates: *counts, nlu: human, policy: human}
  - attribute_belief: false
    eval: {candidates: *counts, policy: learned}
