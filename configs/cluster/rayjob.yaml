# A sweep on Kubernetes, through KubeRay 1.6 or later. Put in your own image, which needs swarmfit and
# ray[default], and a volume claim that holds the table. Submitted again, it resumes.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: swarmfit
spec:
  entrypoint: >-
    swarmfit sweep /data/table.csv --targets A,B --out /data/runs/a
    --workers 64 --set lookahead=512
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"  # that of the image
    authOptions:
      mode: token  # KubeRay makes the token, and gives it to every pod
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: YOUR-IMAGE
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: YOUR-CLAIM}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR-IMAGE
                resources:
                  limits: {cpu: "8", memory: 16Gi}
