# Set ANTHROPIC_API_KEY as a masked CI/CD variable, and put the address of your copy of agent below.
agent-review:
  image: python:3.11
  timeout: 20m
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    AGENT_MODEL: anthropic:claude-opus-5-5
  before_script:
    - python -I -m venv /opt/agent
    - /opt/agent/bin/python -I -m pip install --quiet "git+https://gitlab.example.org/OWNER/agent.git@REF"
    - export PATH="/opt/agent/bin:$PATH"
  script:
    # The first is set in a merged results pipeline only.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    # The runner leaves the job's token in the remote's URL, where the model could read it.
    - git remote set-url origin "$CI_PROJECT_URL.git"
    # A plain container refuses the namespaces that a sandbox needs. `readonly` has no shell, and needs none.
    - git diff "$base" HEAD | agent run -t review -p readonly --var-file diff=- --timeout 15m -o json > review.json
  artifacts:
    when: always
    paths: [review.json]
