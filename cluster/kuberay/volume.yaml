# The store and every job's result. It outlives the head and the RayCluster.
# The store is SQLite, so this must be a block volume, not NFS or the like.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: skillopt-store
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
