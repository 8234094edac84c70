# The domain of steps.csv: keeping a room comfortable with a heater.
state:
  temperature: {edges: [-inf, 16, 19, 22, 25, inf], say: "{} degrees"}
  window: {values: [shut, open]}
action:
  heater: {values: [idle, low, high]}
best: {temperature: [19, 22]}   # a component left out may be anything
ends: continue                  # the end of an episode only ends the period that is studied
