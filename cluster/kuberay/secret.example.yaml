# Only the head gets these. Keep the filled-in copy out of git, or make the Secret without a file:
#   kubectl create secret generic skillopt-credentials --from-literal=ANTHROPIC_API_KEY="$ANTHROPIC_API_KEY"
apiVersion: v1
kind: Secret
metadata:
  name: skillopt-credentials
type: Opaque
stringData:
  # Any variables that SkillOpt reads on one machine work here, CLAUDE_CODE_OAUTH_TOKEN for one.
  ANTHROPIC_API_KEY: replace-me
