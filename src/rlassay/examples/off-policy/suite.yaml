# Run it with: rlassay run suite.yaml
version: 1
project: clinic-reminders
# The reminders that the clinic sent, each with the probabilities by which it was chosen.
dataset: decisions.jsonl
system: {name: reminders, version: by-patient, callable: "policy:remind"}
evaluators:
  # The reward is 1 if the patient came. By design, the clinic gave each reminder at least 0.2.
  - {type: off_policy_value, reward_range: [0, 1], propensity_floor: 0.2}
  - {type: off_policy_improvement, reward_range: [0, 1], propensity_floor: 0.2}
