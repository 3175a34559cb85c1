import pytest
from playwright.sync_api import expect

from tests.console.browsing import PHONE, page_at
from tests.support.scripts import bash, call, calls, write

pytestmark = pytest.mark.browser

HOSTILE = (
    """<img src=x onerror="window.ran = 1"><script>window.ran = 1</script><style>* {display: none}</style>"""
)


def link(site):
    return site.client.call("console/login")["url"]


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def lit(page):
    return page.locator(".node.lit")


def test_a_turn_is_started_approved_watched_and_steered_across_a_restart(site, browser):
    answer = "Everything is in place now, and **nothing** was lost on the way."
    site.server.add(
        bash("touch made"), {"text": answer, "hold": True}, {"expect": "And tidy up", "text": "Tidied."}
    )
    daemon = site.serve()
    with page_at(browser, link(site), may_fail_to_load=True) as page:
        expect(page.get_by_text("No sessions yet")).to_be_visible()
        assert "login" not in page.url
        page.keyboard.press("n")
        page.keyboard.type("Make the file.")
        page.get_by_label("Folder").fill("relative")
        button(page, "Start").click()
        expect(page.get_by_role("alert")).to_contain_text("must be an absolute path")
        page.get_by_label("Folder").fill(str(site.cwd))
        page.keyboard.press("Enter")
        expect(page.locator(".approval .command")).to_have_text("touch made")
        expect(page.locator(".node.held")).to_have_text("ApprovingTools")

        daemon.kill()
        daemon.wait()
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        site.serve()
        expect(page.get_by_text("Reconnecting")).to_be_hidden()
        with page.expect_response(lambda answered: "session/subscribe" in (answered.request.post_data or "")):
            page.reload()  # the login outlasts this too

        button(page, "Allow").click()
        expect(page.locator(".streaming")).to_contain_text("Every")
        expect(page.locator(".transcript")).not_to_contain_text("lost")
        expect(lit(page)).to_have_text("StreamingLLM")
        assert (site.cwd / "made").exists()
        page.get_by_label("Message").fill("And tidy up.")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Joins before the next step")).to_be_visible()
        site.server.release()
        expect(page.locator(".ending")).to_contain_text("Completed")
        expect(page.locator(".entries > .prose")).to_have_text([answer.replace("**", ""), "Tidied."])
        expect(lit(page)).to_have_text("Idle")

        page.get_by_role("link", name="Timeline").click()
        page.locator(".spans summary").click()
        expect(page.locator(".spans")).to_contain_text("For a person")
        expect(page.locator(".spans")).to_contain_text("bash touch made")
        page.keyboard.press("c")
        expect(page.locator(".stat", has_text="Model calls").locator("strong")).to_have_text("3")


def test_an_open_transcript_goes_on_after_a_restart_and_a_turn_can_be_cancelled(site, browser):
    site.server.add("One.", "Two.", {"text": "This one never ends, however long one waits.", "hold": True})
    daemon, url = site.serve(), link(site)
    site.client.run("First.", site.cwd, session_id="a/b #1")
    with page_at(browser, url, may_fail_to_load=True) as page:
        page.locator(".row").click()
        expect(page.locator(".entries > .prose")).to_have_text(["One."])
        daemon.terminate()
        assert daemon.wait() == 0
        site.serve()
        site.client.run("Second.", site.cwd, session_id="a/b #1")
        expect(page.locator(".entries > .prose")).to_have_text(["One.", "Two."])

        page.keyboard.press("/")
        page.keyboard.type("Third.\n")
        expect(page.locator(".streaming")).to_contain_text("This")
        button(page, "Cancel turn").click()
        expect(page.locator(".ending").last).to_contain_text("Cancelled")

        site.client.call("session/fork", session_id="a/b #1", new_session_id="fork")
        page.evaluate("location.hash = '#/session/fork'")
        expect(page.locator(".aside.plain")).to_contain_text("Fork of a/b #1")
        expect(page.locator(".prompt p")).to_have_text(["First.", "Second.", "Third."])

        button(page, "Log out").click()
        expect(page.get_by_role("heading", name="Log in to agentd")).to_be_visible()
        assert site.client.call("console/list") == {"logins": []}
        page.goto(url)
        expect(page.get_by_role("alert")).to_contain_text("has been used")
        page.goto(link(site))
        expect(page.locator(".row")).to_have_count(2)

        page.route("**/hello", lambda route: route.fulfill(json={"challenge": "c", "proof": "of nothing"}))
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("Another program has taken this address")


def test_the_inbox_on_a_phone_hides_nothing_and_hostile_text_stays_text(site, browser):
    command = f"touch a\u202e\u200b\u00a0\u3164\U000e0041\r {'x' * 200} #" + "\n" * 60 + "touch end"
    markdown = f"{HOSTILE}\n\n[a](javascript:window.ran=1) ![b](https://example.org/b.png)\n\n" + "> " * 5000
    (site.cwd / "page.html").write_text(HOSTILE)
    site.server.add(
        calls(call("read_file", path="page.html"), write("new.html", HOSTILE), reasoning=HOSTILE),
        markdown + "\n\n" + "**a [" * 20_000,
        bash(command),
        calls(call("ask_user", question=HOSTILE, options=["Red", "Blue"])),
        "1. Paint it",
        {"expect": "answered: Blue", "text": "Blue it is."},
        "Painted.",
        "Nothing more.",
    )
    site.serve()
    site.client.run(HOSTILE, site.cwd, session_id="hostile", mode="auto")
    for name, mode in (("command", "standard"), ("question", "auto"), ("plan", "plan")):
        site.client.run(name, site.cwd, session_id=name, turn_id=name, mode=mode, approver="park")

    def fits():
        return page.evaluate(
            "[...document.querySelectorAll('html, .scroller')].every((e) => e.scrollWidth <= 390)"
        )

    with page_at(browser, link(site), PHONE) as page:
        page.get_by_role("searchbox").fill("onerror")
        expect(page.locator(".row")).to_have_count(1)
        page.locator(".row").tap()
        for summary in ("Reasoning", "read_file"):
            page.locator("summary", has_text=summary).tap()
        for place in (".prompt", ".aside .prose", ".entries > .prose", ".diff", ".output:not(.given)"):
            expect(page.locator(place)).to_contain_text(HOSTILE)
        assert page.locator("main :is(img, script, style)").count() == 0
        links = page.locator(".transcript a").evaluate_all("(links) => links.map((link) => link.href)")
        assert (links, page.evaluate("window.ran"), fits()) == (["https://example.org/b.png"], None, True)
        for tab, place in (("Timeline", ".turn h2"), ("Trace", ".row-title")):
            page.get_by_role("link", name=tab).tap()
            expect(page.locator(place)).to_contain_text("<img src=x")

        site.client.call("turn/start", prompt="Next.", cwd=str(site.cwd), session_id="plan", mode="auto")
        page.evaluate("location.hash = '#/session/plan'")
        expect(page.locator(".approval h2")).to_have_text("The agent proposes a plan")
        expect(page.locator(".prompt.queued")).to_contain_text("Next.")
        expect(page.get_by_label("Mode", exact=True)).to_have_value("plan")
        expect(page.get_by_text("Paint it")).to_have_count(1)

        page.evaluate("location.hash = '#/session/command'")
        expect(page.locator(".approval h2")).to_be_in_viewport()
        expect(button(page, "Allow")).not_to_be_in_viewport()

        page.get_by_role("link", name="Inbox").tap()
        asked, question, plan = (page.locator(".approval").nth(place) for place in range(3))
        expect(question.locator(".question")).to_have_text(HOSTILE)
        codes = ["U+202E", "U+200B", "U+00A0", "U+3164", "U+E0041", "U+000D"]
        assert asked.locator(".command").text_content() == f"touch a{''.join(codes)}{command[13:]}"
        assert fits()
        button(asked, "Deny").tap()
        expect(asked.get_by_role("status")).to_have_text("Denied")
        button(question, "Blue").tap()
        expect(question.get_by_role("status")).to_have_text("Answered “Blue”")
        assert site.client.wait("question")["text"] == "Blue it is."
        button(plan, "Carry it out").tap()
        expect(page.get_by_text("All done")).to_be_visible()
        assert [site.client.wait(name)["status"] for name in ("command", "plan")] == ["stopped", "completed"]


def test_children_are_linked_and_a_long_transcript_keeps_only_a_window(site, browser):
    pages = [calls(*(call("list_files", glob=f"{step}-{n}") for n in range(40))) for step in range(7)]
    site.server.add(
        calls(call("agent", tasks=[{"prompt": "Look.", "label": "scout"}])), "Seen.", *pages, "Done."
    )
    site.serve()
    site.client.run("Survey.", site.cwd, session_id="long", mode="auto")
    with page_at(browser, link(site)) as page:
        expect(page.locator(".row")).to_have_count(1)
        page.keyboard.press("j")
        page.keyboard.press("Enter")
        expect(page.locator(".ending")).to_be_in_viewport()
        assert page.locator(".call").count() < 200
        while not page.locator(".prompt").count():
            page.locator(".transcript").evaluate(
                "(view) => { view.scrollTop = 0; return new Promise(requestAnimationFrame) }"
            )
        assert page.locator(".call").count() < 200
        button(page, "Latest").click()
        expect(page.locator(".ending")).to_be_in_viewport()

        page.get_by_role("link", name="Trace").click()
        expect(page.locator(".row-title")).to_have_text(["Survey.", "scout"])
        page.locator(".row", has_text="scout").click()
        expect(page.locator(".entries > .prose")).to_have_text("Seen.")
        expect(page.locator(".prompt p")).to_contain_text("Look.")
        expect(page.get_by_role("link", name="Its parent")).to_have_attribute("href", "#/session/long")

        # As if four other windows held streams, which with more would take all of the browser's connections.
        page.evaluate(
            "for (const n of '0123') void navigator.locks.request(`stream-${n}`, () => new Promise(() => {}))"
        )
        with page.expect_request(lambda sent: "session/events" in (sent.post_data or "")):
            page.get_by_role("link", name="Its parent").click()
        expect(page.locator(".entries > .prose")).to_have_text("Done.")
