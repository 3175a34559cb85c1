"""agentd as `agentd service install` leaves it under a private manager, and a user who is its client."""

import os
import sys

from tests.support.scripts import KEY, bash, config_for, merged
from tests.support.site import _toml, finished
from tests.support.waiting import until
from tests.systemd.manager import AGENTD, HOME, INSTALLATION, USER


class Deployment:
    def __init__(self, manager, server, env=None, **config):
        self.manager, self.server = manager, server
        self.env = {"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin", **(env or {})}
        if manager.system:
            self.cwd, self.keys, self.config = "/srv/agentd", "/etc/agentd/keys", "/etc/agentd/config.toml"
            manager.run(AGENTD, "service", "install", root=True)
            manager.run("usermod", "-aG", "agentd", USER, root=True)
            self.env["AGENTD_SOCKET"] = "/run/agentd/agentd.sock"
            # The first line undoes what makes this manager stand in for the system's.
            manager.drop_in(
                "UnsetEnvironment=XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_STATE_HOME",
                *(f'BindReadOnlyPaths="{path}"' for path in INSTALLATION),
                name="stand-in",
            )
        else:
            self.cwd = f"{HOME}/project"
            self.keys = self.env.get("AGENTD_HOME", f"{HOME}/.local/state/agentd") + "/keys"
            self.config = self.env.get("AGENTD_CONFIG", f"{HOME}/.config/agentd/config.toml")
            manager.run("mkdir", self.cwd)
            manager.run(AGENTD, "service", "install", "--user", env=self.env)
        manager.write(f"{self.keys}/ANTHROPIC_API_KEY", f"{KEY}\n")
        self.configure(**config)

    def configure(self, **overrides):
        usual = {
            "model": "claude/claude-sonnet-5-5",
            "providers": {"claude": {"api_key_env": "ANTHROPIC_API_KEY"}},
            "sandbox": {"kind": "bubblewrap"},
            "daemon": {"stop_grace": 20},
        }
        config = config_for(self.server, **merged(usual, overrides))
        self.manager.write(self.config, "".join(f"{key} = {_toml(value)}\n" for key, value in config.items()))

    def spawn(self, *arguments):
        return self.manager.spawn(AGENTD, *arguments, cwd=self.cwd, env=self.env)

    def agentd(self, *arguments):
        return finished(self.spawn(*arguments))

    def command(self, line):
        """What the model was told of a command that it ran."""
        self.server.add(bash(line), "Done.")
        run = self.agentd("run", "--mode", "auto", "Go.")
        assert (run.returncode, run.stdout) == (0, "Done.\n"), run.stderr
        return self.server.requests[-1].tool_results[-1]

    def signal(self, name):
        """Returns the pid of the daemon that got it."""
        pid = self.manager.show("MainPID")
        assert pid != "0"
        self.manager.run("sh", "-c", f"kill -{name} {pid}", root=True)
        return pid

    def until_replaced(self, pid):
        show = self.manager.show
        until(lambda: show("MainPID") not in ("0", pid) and show("SubState") == "running")

    def logged(self, text):
        """The first entry that holds the text, once there is one."""
        return until(lambda: [entry for entry in self.manager.journal() if text in entry[1]])[0]
