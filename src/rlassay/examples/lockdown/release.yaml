# The gate of `rlassay run`: at least 80% of towns must stay within the budget on deaths.
rules:
  - {id: deaths-within-budget, metric: few_deaths, min: 0.8}
