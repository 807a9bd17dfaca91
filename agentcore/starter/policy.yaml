# What the agent may do here. After an edit, run `agent policy lint` and `agent policy test` on this file.
version: 1
# `review` reads the workspace and runs any command, in a sandbox that cannot write it and has no network.
# The others are `readonly`, `docs` and `coding`.
extends: review
rules:
  # The usual credential files and .env files are denied already. Add this project's own.
  - id: secrets
    decision: deny
    read: [secrets, "**/*.tfstate"]
    reason: These files hold secrets.
tests:
  - {read: README.md, expect: allow}
  - {read: [.env, secrets/deploy.key, infra/terraform.tfstate], expect: deny}
  - {exec: git log --oneline, expect: allow}
  # With nobody to ask, `ask` is a denial.
  - {write: README.md, expect: ask}
  - {net: example.org, expect: ask}
