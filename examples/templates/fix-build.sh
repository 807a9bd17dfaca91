#!/usr/bin/env bash
# Mends the code, and is kept off the test.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/sample.sh"

agent run -t fix-build --check "python3 -m unittest" "$@"
