#!/usr/bin/env bash
# Installs this copy of agent into an environment of its own, outside the workspace.
set -euo pipefail

# pip builds in further Python processes, which -I does not reach.
cd "$RUNNER_TEMP"
unset PYTHONPATH

environment=$(mktemp -d "$RUNNER_TEMP/agent-environment.XXXXXX")
"$PYTHON" -I -m venv "$environment"
"$environment/bin/python" -I -m pip install --quiet --disable-pip-version-check \
  --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
echo "python=$environment/bin/python" >>"$GITHUB_OUTPUT"
