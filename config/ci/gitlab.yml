# Reviews each merge request, and leaves the review beside it as an artifact.
#
# It needs two CI/CD variables: a model's key, masked, and AGENTD_SOURCE: where your agentd is, as in
# git+https://HOST/PATH@COMMIT. The package of that name on PyPI is somebody else's.
# Whoever can push a branch can change this file, and so read the key.
agentd-review:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_PROJECT_ID
  interruptible: true
  timeout: 20 minutes
  allow_failure: true
  variables:
    GIT_DEPTH: "0"
  before_script:
    # -I, or a venv.py in the checkout would run in its place.
    - python3 -I -m venv /opt/agentd
    - /opt/agentd/bin/pip install --quiet "${AGENTD_SOURCE:?set the variable AGENTD_SOURCE}"
    - export PATH="/opt/agentd/bin:$PATH"
  script:
    # The runner may have left the job's token in .git/config, where the agent could read it.
    - git remote set-url origin "$CI_PROJECT_URL.git"
    # A container seldom allows bubblewrap. Landlock cannot protect .git, so the agent only reads.
    - >-
      git diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" HEAD |
      agentd run --mode readonly --max-steps 50 --timeout 900 --attach -
      "Review the attached change. List its faults, the worst first." |
      tee agentd-review.txt
  artifacts:
    when: always
    expose_as: agentd review
    paths: [agentd-review.txt]
