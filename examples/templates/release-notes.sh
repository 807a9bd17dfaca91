#!/usr/bin/env bash
# Writes notes for the commits since the last tag, which the model finds with git.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/sample.sh"

agent run -t release-notes "$@"
