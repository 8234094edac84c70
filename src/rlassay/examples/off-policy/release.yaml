version: 1
confidence_level: 0.95
rules:
  - {id: most-patients-come, metric: off_policy_value, min: 0.65}
  - {id: beats-current-practice, metric: off_policy_improvement, min: 0}
