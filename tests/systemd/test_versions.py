import pytest

from agentd.systemd.units import version_warning


@pytest.mark.parametrize("version", ["239 (239-78.el8)", "245.4-4ubuntu3.24", "v246"])
def test_a_manager_without_credentials_earns_a_warning(version):
    assert "EnvironmentFile=" in version_warning(version)


@pytest.mark.parametrize("version", ["247.3-7+deb11u4", "v255.1", "258~rc1", ""])
def test_any_other_does_not(version):
    assert version_warning(version) is None
