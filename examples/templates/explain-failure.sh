#!/usr/bin/env bash
# Explains a failed test run.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/sample.sh"

{ python3 -B -m unittest 2>&1 || true; } | agent run -t explain-failure --var-file log=- "$@"
