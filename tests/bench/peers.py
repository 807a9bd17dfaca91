"""Other agents are measured too, if they are installed under $PEERS_DIR:

    npm install --prefix "$PEERS_DIR/codex" @openai/codex
    npm install --prefix "$PEERS_DIR/claude" @anthropic-ai/claude-code
    npm install --prefix "$PEERS_DIR/pi" @earendil-works/pi-coding-agent

They use the Node.js in $PEERS_DIR/node/bin, or else the system's. Claude Code's sandbox needs socat.
"""

import json
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tests.bench import BenchError, network
from tests.bench.contestants import TASK, Contestant, Launch
from tests.support.project import KEY


def _codex(url):
    settings = {
        "model": "gpt-5.5",
        "model_provider": "bench",
        "model_providers.bench.name": "bench",
        "model_providers.bench.base_url": f"{url}/v1",
        "model_providers.bench.env_key": "OPENAI_API_KEY",
        "model_providers.bench.wire_api": "responses",
        "approval_policy": "never",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "feedback.enabled": False,
        "otel.exporter": "none",
        "otel.metrics_exporter": "none",
    } | {f"features.{name}": False for name in ("apps", "daemon_updates", "plugins", "remote_plugin")}
    toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    argv = ["exec", "--strict-config", "--json", "--sandbox", "workspace-write", TASK]
    return Launch(argv, home_files={".codex/config.toml": toml})


def _claude(url):
    sandbox = {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": False,
    }
    argv = ["-p", TASK, "--model", "sonnet", "--output-format", "stream-json", "--verbose"]
    argv += ["--settings", json.dumps({"sandbox": sandbox})]
    argv += ["--permission-mode", "dontAsk", "--allowedTools", "Bash"]
    switches = (
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    )
    return Launch(argv, env={"ANTHROPIC_BASE_URL": url} | dict.fromkeys(switches, "1"))


def _pi(url):
    provider = {
        "api": "openai-completions",
        "baseUrl": f"{url}/v1",
        "apiKey": KEY,
        "models": [{"id": "bench"}],
    }
    home_files = {
        ".pi/agent/models.json": json.dumps({"providers": {"bench": provider}}),
        ".pi/agent/settings.json": json.dumps({"enableAnalytics": False}),
    }
    argv = ["-p", "--offline", "--mode", "json", "--model", "bench/bench", TASK]
    return Launch(argv, {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, home_files)


@dataclass(frozen=True)
class _Peer:
    program: str  # also the name of its folder
    package: str
    contestant: Contestant  # whose launch has only the arguments

    def modules(self, root):
        return root / self.program / "node_modules"

    def installed_under(self, root):
        version = json.loads((self.modules(root) / self.package / "package.json").read_bytes())["version"]
        name = f"{self.contestant.name} {version}"
        return replace(self.contestant, name=name, launch=partial(self._launch, root))

    def _launch(self, root, url):
        if not network.is_confined():
            raise BenchError(f"{self.contestant.name} may run only after network.confine().")
        launch = self.contestant.launch(url)
        env = {"PATH": f"{root}/node/bin:/usr/local/bin:/usr/bin:/bin", "SHELL": "/bin/bash", "CI": "true"}
        program = self.modules(root) / ".bin" / self.program
        return Launch([program, *launch.argv], env | launch.env, launch.home_files)


_PEERS = (
    _Peer("codex", "@openai/codex", Contestant("Codex", "openai", _codex, "exec_command", "cmd")),
    _Peer("claude", "@anthropic-ai/claude-code", Contestant("Claude Code", "anthropic", _claude, "Bash")),
    _Peer("pi", "@earendil-works/pi-coding-agent", Contestant("pi", "chat", _pi)),
)


def installed():
    if not (folder := os.environ.get("PEERS_DIR")):
        return []
    root = Path(folder).resolve()
    return [peer.installed_under(root) for peer in _PEERS if (peer.modules(root) / peer.package).exists()]
