# Add this job to .gitlab-ci.yml. It expects setonce's source as a submodule or a copy in
# .gitlab/setonce.
setonce:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # the merge base must be there
    GIT_SUBMODULE_STRATEGY: normal
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: setonce
    paths: [.cache/setonce]
    when: always
  before_script:
    - pip install --quiet ./.gitlab/setonce
    - bash .gitlab/setonce/integrations/install-renderers.sh /usr/local/bin
  script:
    - >-
      setonce check --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --diff
      --report junit setonce.xml --report markdown setonce.md
  artifacts:
    when: always
    expose_as: setonce
    paths: [setonce.md]
    reports:
      junit: setonce.xml
