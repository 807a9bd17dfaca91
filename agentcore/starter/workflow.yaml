name: Agent review

on: pull_request

permissions:
  contents: read

concurrency:
  group: agent-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    # Pull requests from forks and from Dependabot get no secrets, and so no key.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false # or the model could read the job's token
      - name: Collect the change
        # HEAD is the pull request merged into its base branch.
        run: git diff HEAD^ HEAD > "$RUNNER_TEMP/change.diff"
      - uses: OWNER/agent@REF
        with:
          template: review
          var-files: diff=${{ runner.temp }}/change.diff
          # From the base branch, so that a pull request cannot edit its own rules.
          policy: git:${{ github.event.pull_request.base.sha }}:.agents/policy.yaml
          config: git:${{ github.event.pull_request.base.sha }}:.agents/config.yaml
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
