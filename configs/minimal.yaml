# Saved as skillopt.yaml, this lets `skillopt-run` go without arguments. Paths are relative to this file.
skill: my-skill
budget:
  max_usd: 20
