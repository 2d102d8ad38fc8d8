# The demo's example. `skillopt-run` in this folder shortens it with real models, on your own credentials.
skill: incident-triage

search:
  goal: shorter

budget:
  max_trials: 80
