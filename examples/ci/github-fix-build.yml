name: Fix the build

on: workflow_dispatch

permissions:
  contents: read

jobs:
  fix:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Install the project's dependencies here: the sandbox has no network.
      - id: agent
        uses: OWNER/agent@REF
        with:
          template: fix-build
          model: anthropic:claude-opus-5-5
          check: make test
          args: --timeout 30m --token-budget 5000000
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # The changed code is the model's. No later step runs it; a person reads the patch first.
      - uses: actions/upload-artifact@v4
        with:
          name: fix
          path: ${{ steps.agent.outputs.patch }}
