import re
import tomllib
from pathlib import Path

import pytest

from agentd import places
from agentd.config import check_assumptions, load_settings
from agentd.settings import Settings
from ports.errors import UsageError

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTD_CONFIG", str(tmp_path / "config.toml"))
    (tmp_path / "config.toml").touch()
    return tmp_path / "config.toml"


def refusal():
    with pytest.raises(UsageError) as caught:
        load_settings()
    return str(caught.value)


def test_variables_beat_the_file_key_by_key(config, monkeypatch):
    config.write_text(
        'model = "a/b"\n[limits]\nmax_steps = 5\ntimeout = 9\n[models."x/Big.1"]\ncontext_window = 7'
    )
    monkeypatch.setenv("AGENTD_LIMITS__MAX_STEPS", "6")
    monkeypatch.setenv("AGENTD_POLICY__ALLOW", '["bash"]')
    monkeypatch.setenv("AGENTD_MODEL", "")
    monkeypatch.setenv("AGENTD_HTTP_TOKEN", "a variable that the config may name")
    settings = load_settings()
    assert (settings.model, settings.limits.max_steps, settings.limits.timeout) == ("a/b", 6, 9)
    assert (settings.policy.model_dump()["allow"], settings.models["x/Big.1"].context_window) == (["bash"], 7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle = 1", "unknown key 'modle'; did you mean 'model'?"),
        ("[limits]\nmax_step = 1", "unknown key 'limits.max_step'; did you mean 'max_steps'?"),
        ("max_steps = 1", "did you mean 'limits.max_steps'?"),
        ("[policy]\nmodel = 'a/b'", "unknown key 'policy.model'; did you mean 'model'? That goes above"),
        ("[providers.x]\nbaseurl = 'u'", "unknown key 'providers.x.baseurl'; did you mean 'base_url'?"),
        ("[models.'a/b.1']\ncontext_windw = 1", "did you mean 'context_window'?"),
        ("_env_prefix = 'X'", "unknown key '_env_prefix'"),
        ("[limits]\nmax_steps = 0", "limits.max_steps: should be greater than 0"),
        ("[limits]\nmax_cost = inf", "limits.max_cost: should be a finite number"),
        ("[policy]\nmode = 'yolo'", "'standard', 'auto' or 'auto-with-judge'"),
        ("[policy]\ndeny = 'bash'", "policy.deny: should be a valid list"),
        ("[policy]\n[log]\n[policy]", "move these keys under the first one"),
        ("[mcpServers.x]", "did you mean 'mcp.servers'?"),
        ("[mcp_servers.x]", "did you mean 'mcp.servers'?"),
        ("limits = 3", "limits: should be a table"),
        ("\nmodel = a/b", "line 2"),
    ],
)
def test_a_wrong_key_or_value_names_the_file_the_key_and_the_fix(config, text, message):
    config.write_text(text)
    assert message in refusal()
    assert refusal().startswith(str(config))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("AGENTD_LIMITS__MAX_STEP", "1", "did you mean 'max_steps'?"),
        ("AGENTD_LIMIT__MAX_STEPS", "1", "did you mean 'limits'?"),
        ("AGENTD_LIMITS_MAX_STEPS", "1", "did you mean AGENTD_LIMITS__MAX_STEPS?"),
        ("AGENTD_MODLE", "a/b", "did you mean AGENTD_MODEL?"),
        ("AGENTD_LIMITS__MAX_STEPS", "many", "valid integer"),
        ("AGENTD_FALLBACK_MODELS", "a/b", "as JSON"),
        ("AGENTD_POLICY__ALLOW", "bash(make *)", "as JSON"),
    ],
)
def test_a_wrong_variable_is_named(config, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    assert message in refusal()
    assert name in refusal()


def test_a_key_pasted_into_the_config_is_not_echoed(config):
    config.write_text("[providers.x]\napi_key = 'sk-secret'")
    assert "did you mean 'api_key_env'" in refusal()
    assert "sk-secret" not in refusal()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_is_read_as_editors_save_it(config, encoding):
    config.write_bytes('# café\r\nmodel = "a/b"'.encode(encoding))
    assert load_settings().model == "a/b"


def test_a_named_config_must_exist_but_the_default_need_not(config, monkeypatch):
    config.unlink()
    assert "cannot read the config" in refusal()
    monkeypatch.delenv("AGENTD_CONFIG")
    monkeypatch.setattr(places, "SYSTEM_CONFIG", str(config))
    assert load_settings() == Settings()


def test_places_follow_xdg_and_systemd(monkeypatch):
    assert places.socket_path() == str(Path.home() / ".local/state/agentd/agentd.sock")
    monkeypatch.setenv("XDG_STATE_HOME", "/xdg")
    assert places.home() == "/xdg/agentd"
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/agentd:/var/lib/other")
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/run/user/7")
    monkeypatch.setenv("XDG_CONFIG_HOME", "/conf")
    assert (places.home(), places.socket_path()) == ("/var/lib/agentd", "/run/user/7/agentd/agentd.sock")
    assert places.config_candidates() == ["/conf/agentd/config.toml", "/etc/agentd/config.toml"]


def test_a_clients_variable_must_agree_with_the_daemon():
    check_assumptions(Settings(), {"AGENTD_SANDBOX__NETWORK": "false", "AGENTD_SANDBOX__KIND": "auto"})
    with pytest.raises(UsageError, match="AGENTD_POLICY__DENY differs"):
        check_assumptions(Settings(), {"AGENTD_POLICY__DENY": '["bash"]'})


def test_the_example_config_changes_no_default_and_its_comments_are_valid():
    text = (REPOSITORY / "config/config.toml").read_text()
    assert Settings(**tomllib.loads(text)) == Settings()
    assert "level" not in tomllib.loads(text)["log"]  # naming it makes a standalone command log too
    uncommented = Settings(**tomllib.loads(re.sub(r"^# (?=\w+ = |\[)", "", text, flags=re.MULTILINE)))
    assert uncommented.providers["local"].api == "openai-chat"
