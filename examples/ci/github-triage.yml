name: Triage

on:
  issues:
    types: [opened]

permissions:
  contents: read
  issues: write

jobs:
  triage:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    env:
      LABELS: bug,enhancement,question,documentation
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Collect the issue
        run: jq -r '.issue | .title, "", .body // ""' "$GITHUB_EVENT_PATH" > "$RUNNER_TEMP/issue.txt"
      - id: agent
        uses: OWNER/agent@REF
        with:
          template: triage
          model: anthropic:claude-opus-5-5
          vars: labels=${{ env.LABELS }}
          var-files: issue=${{ runner.temp }}/issue.txt
          args: --timeout 5m --token-budget 300000
          prepare-sandbox: false # this template has no shell
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - name: Apply the labels
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
          RESULT: ${{ steps.agent.outputs.result }}
        # The issue's author may have swayed the model, so only labels from the list get through.
        run: |
          labels=$(jq -r '.output.labels | map(select(IN(env.LABELS | split(",")[]))) | join(",")' "$RESULT")
          if [ -n "$labels" ]; then
            gh issue edit "$NUMBER" --add-label "$labels"
          fi
