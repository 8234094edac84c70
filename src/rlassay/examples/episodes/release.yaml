# The gates of `rlassay run`. A rule passes only when the whole interval meets it.
confidence_level: 0.95
rules:
  - {id: arrives, metric: episode_success, min: 0.85}
  - {id: safe, metric: unscratched, min: 0.9}
