#!/usr/bin/env bash
# Makes bubblewrap work on an Ubuntu runner.
set -euo pipefail

"$GITHUB_ACTION_PATH/scripts/install-programs.sh" bwrap git rg

# From Ubuntu 24.04 on, AppArmor leaves an unprivileged user namespace no rights to build a sandbox with.
restriction=kernel.apparmor_restrict_unprivileged_userns
if [ "$(sysctl -n "$restriction" 2>/dev/null)" = 1 ]; then
  sudo -n sysctl -w "$restriction=0"
fi
