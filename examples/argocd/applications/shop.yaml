apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/apps.git
    targetRevision: main
    path: shop
  destination:
    name: prod
    namespace: shop
  syncPolicy:
    automated:
      prune: true
