# Everything else is as in the default study.
scenarios: [baseline, high-mask, low-mask]
seeds: 10
