version: 1
project: bridge
dataset: tasks.jsonl
replicates: 5 # episodes of each task
system:
  name: cart
  version: hasty
  callable: "bridge:hasty"
  records: [rl_episode/v1]
evaluators:
  - {type: episode_return, return_range: [-30, 20]} # every possible return, not just those seen
  - {type: episode_success}
  - {type: episode_cost_within, budget: 0, criterion: unscratched}
metrics:
  - {id: arrives_every_time, type: every_replicate, criterion: episode_success}
