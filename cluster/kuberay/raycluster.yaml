# Needs KubeRay 1.6 or later, and Kubernetes 1.33 or later for user namespaces. Set the image before you apply it.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: skillopt
spec:
  rayVersion: "2.61.0" # the one in uv.lock
  authOptions:
    mode: token # KubeRay makes a Secret that holds the token, and gives it to every pod
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300

  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # the head runs the driver, and no trial
    template:
      spec:
        restartPolicy: Never # the v2 autoscaler's rule: KubeRay replaces the pod instead
        hostUsers: false
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
        containers:
          - name: ray-head
            image: &image registry.example.com/skillopt:0.1.0
            # What bubblewrap needs: to make namespaces, to mount in them, and a /proc with nothing masked.
            # Kubernetes allows the last only with hostUsers: false. The driver tries the sandbox too.
            securityContext: &sandbox
              allowPrivilegeEscalation: false
              procMount: Unmasked
              seccompProfile:
                type: Unconfined
              appArmorProfile:
                type: Unconfined
            env:
              - name: SKILLOPT_STORE
                value: /data/skillopt
            envFrom:
              - secretRef:
                  name: skillopt-credentials
            volumeMounts:
              - name: store
                mountPath: /data
            ports:
              - { name: gcs-server, containerPort: 6379 }
              - { name: dashboard, containerPort: 8265 }
            resources:
              requests: { cpu: "2", memory: 8Gi }
              limits: { cpu: "2", memory: 8Gi }
        volumes:
          - name: store
            persistentVolumeClaim:
              claimName: skillopt-store

  workerGroupSpecs:
    - groupName: trials
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams:
        resources: '"{\"slot\": 16}"' # trials at once on each worker
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          hostUsers: false
          securityContext: *user
          containers:
            - name: ray-worker
              image: *image
              securityContext: *sandbox
              resources:
                requests: { cpu: "4", memory: 8Gi }
                limits: { cpu: "4", memory: 8Gi }
