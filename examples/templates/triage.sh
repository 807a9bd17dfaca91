#!/usr/bin/env bash
# Labels an issue.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/sample.sh"

agent run -t triage --var issue="With 11 items, the last one is on no page." --var labels="bug, idea" "$@"
