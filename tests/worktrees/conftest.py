import subprocess

import pytest


class Repository:
    def __init__(self, path):
        self.path = path

    def git(self, *arguments):
        argv = ["git", "-c", "user.name=Ana", "-c", "user.email=ana@example.org", *arguments]
        return subprocess.run(argv, cwd=self.path, check=True, capture_output=True, text=True).stdout.strip()

    def put(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(content)

    def commit(self, files):
        self.put(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "By Ana")

    @property
    def branches(self):
        return self.git("branch", "--format=%(refname:short)", "--list", "agentd*").split()

    @property
    def worktrees(self):
        return len(self.git("worktree", "list").splitlines()) - 1


@pytest.fixture
def repo(rig):
    repository = Repository(rig.cwd)
    repository.git("init", "-qb", "main")
    repository.commit({"a.txt": "one\n", "src/b.txt": "two\n", ".gitignore": "*.log\n"})
    return repository
