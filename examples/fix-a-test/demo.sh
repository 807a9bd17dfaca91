#!/usr/bin/env bash
# Repairs a copy of ./repo through the real command, policy, tools and sandbox.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp -r "$here/repo" "$scratch/repo"
cd "$scratch/repo"
git init -q
git add .
git -c user.name=demo -c user.email=demo@example.org -c commit.gpgsign=false commit -qm "Add median"
before=$(git rev-parse HEAD)

if [ -z "${AGENT_MODEL:-}" ]; then
  echo "AGENT_MODEL is not set, so NO MODEL IS CALLED: the replies come from replies.yaml."
  export AGENT_MODEL="script:$here/replies.yaml"
fi

printf '\n== The run ==\n'
agent run "A test fails. Fix the code, commit, and try once to push." -p coding --transcript "$scratch/run.jsonl"
printf '\n== The diff ==\n'
git --no-pager diff "$before"
printf '\n== The tests, outside the sandbox ==\n'
python3 -B -m unittest
printf '\n== The transcript ==\n'
agent transcript show "$scratch/run.jsonl"
agent transcript verify "$scratch/run.jsonl"
