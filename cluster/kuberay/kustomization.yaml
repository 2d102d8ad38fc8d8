apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - volume.yaml
  - network-policy.yaml
  - raycluster.yaml
