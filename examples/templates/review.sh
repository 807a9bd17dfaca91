#!/usr/bin/env bash
# Reviews a branch.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/sample.sh"

git diff main...HEAD | agent run -t review --var-file diff=- "$@"
