state:
  level: {edges: [0, 0.4, 0.6, 1]}
  time: {edges: [0, 1]}
action:
  inflow: {edges: [0, 0.5, 1]}
best: {level: [0.4, 0.6]}
