budget:
  max_trials: 24
farm:
  slots: 2
mlflow:
  tracking_uri: none
runner:
  env:
    SHOP: north
  max_turns: 9
  sandbox: auto
search:
  width: 1
skill: greeter
