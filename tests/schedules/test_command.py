from tests.support.waiting import until


def test_what_is_added_without_a_daemon_fires_once_one_runs(site):
    site.server.add({"text": "Swept.", "expect": "Sweep.", "repeat": 2})
    added = site.agentd("schedule", "add", "sweep", "Sweep.", "--at", "+1s", env={"TEST_KEY": ""})
    assert added.stdout.startswith("added sweep; it next fires at 20"), added.stderr
    assert "nothing fires until one does" in added.stderr
    alone = site.agentd("schedule", "run", "sweep")
    assert (alone.returncode, "needs a daemon" in alone.stderr) == (2, True)
    assert site.server.requests == []

    site.serve()
    wire = site.connect()

    def last_turn():
        return wire.call("schedule/list")["result"]["schedules"][0]["last_turn"]

    assert site.client.wait(until(last_turn)["turn_id"])["text"] == "Swept."
    listed = site.agentd("schedule", "list")
    assert listed.stderr == ""
    row = listed.stdout.splitlines()[1].split()
    assert (row[:4], row[-2:]) == (["sweep", "client", "once", "done"], ["completed", "Sweep."])
    again = site.agentd("schedule", "run", "sweep", "--output", "json").result["last_turn"]
    assert site.client.wait(again["turn_id"])["text"] == "Swept."
    assert site.agentd("schedule", "remove", "sweep").stdout == "removed sweep\n"
    assert site.agentd("schedule", "list", "--output", "json").result == {"schedules": []}
    assert len(site.server.requests) == 2
