# MD3's Table 3: AaHAN against HAN.
command: md3 train
settings: {data: wikimovies, agent: paper}
seeds: [0, 1, 2]
grid: {sizes.encoder: [aahan, han]}
eval: {candidates: 32}
