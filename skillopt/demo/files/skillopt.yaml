# The demo's example. `skillopt-run` in this folder optimizes it with real models, on your own credentials.
skill: incident-triage

skillopt:
  max_iterations: 5

search:
  width: 4

budget:
  max_trials: 160
