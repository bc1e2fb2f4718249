# MD3's Table 4: the guess threshold, with a policy trained for each.
command: md3 train
settings: {data: wikimovies, agent: paper}
seeds: [0, 1, 2]
grid: {threshold: [0.5, 0.6, 0.7, 0.8, 0.9]}
eval: {candidates: 32}
