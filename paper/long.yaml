# The learners pushed, all alike, with more experience and fewer updates: see docs/learners.md.
scenarios: [baseline]
episodes: 20000
learner: {updates_per_step: 0.25, replay_size: 80000}
final_episodes: 400
