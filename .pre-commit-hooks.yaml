- id: agent-policy-lint
  name: agent policy lint
  description: Find mistakes in agent policies, configs and templates.
  entry: agent policy lint
  language: python
  files: (^|/)(agent[-._](policy|config)\.ya?ml|\.?agents?/([^/]+\.(ya?ml|j2)|policies/.+\.ya?ml|templates/.+\.j2))$
  require_serial: true # so that a policy which several files extend is reported once

- id: agent-policy-test
  name: agent policy test
  description: Run the tests that agent policies carry.
  entry: agent policy test
  language: python
  files: (^|/)(agent[-._]policy|\.?agents?/(policy|policies/.+))\.ya?ml$
