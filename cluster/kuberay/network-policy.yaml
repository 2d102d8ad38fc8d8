# Ray's traffic, which carries the model's credentials to the workers, is not encrypted by default.
# Only the cluster's own pods may connect to it. `kubectl port-forward` is not subject to this.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: skillopt
spec:
  podSelector:
    matchLabels:
      ray.io/cluster: skillopt
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              ray.io/cluster: skillopt
