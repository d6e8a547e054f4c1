crd:
  enable: true
