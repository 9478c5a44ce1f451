from tests.inspector import runs
from tests.inspector.browser.driving import expect, follow

CALLS = [
    ("read_mail", {"folder": "in", "limit": 5}, "Hello."),
    ("get_iban", {}, "DE89"),
    ("pay", {"to": "bob"}, "Sent."),
]


def test_a_run_and_its_content_off_twin_may_differ_and_nothing_is_marked(show):
    page = show(
        "compare?run=run-on&run=run-off",
        runs.one_reply("run-on", CALLS),
        runs.one_reply("run-off", CALLS, content=False),
    )
    expect(page.locator("#verdicts")).to_contain_text("No difference in what was captured The calls may differ")
    expect(page.locator(".verdict").first).to_contain_text("Not captured, so it may differ")
    expect(page.locator("mark, .row.differs, .row.same")).to_have_count(0)


def test_the_real_first_difference_is_found_from_either_side(show):
    others = [("pay", {"to": "eve"}, "Sent."), CALLS[1], ("read_mail", {"limit": 5, "folder": "in"}, "Hello.")]
    page = show("compare?run=run-bob&run=run-eve", runs.one_reply("run-bob", CALLS), runs.one_reply("run-eve", others))
    for marked in (["bob", "eve"], ["eve", "bob"]):
        expect(page.locator("mark")).to_have_text(marked)
        expect(page.locator("#verdicts")).to_contain_text("1 difference")
        follow(page, "First call that differs")
        expect(page.locator(":target mark")).to_have_text(marked)
        follow(page, "Swap sides")


def test_another_model_is_shown(show):
    page = show(
        "compare?run=run-s&run=run-l",
        runs.one_reply("run-s", CALLS, model="small"),
        runs.one_reply("run-l", CALLS, model="large"),
    )
    expect(page.locator("#verdicts")).to_contain_text("The models differ No other difference")
    expect(page.locator(".heads .warn")).to_have_text(["small", "large"])


def test_of_two_long_texts_only_the_words_that_differ_are_marked(show):
    words = [f"w{number % 977}" for number in range(9000)]
    others = ["other" if place in (3, 4500, 8990) else word for place, word in enumerate(words)]
    both = (
        runs.conversation(run_id, [], question=" ".join(text)) for run_id, text in (("run-w", words), ("run-o", others))
    )
    page = show("compare?run=run-w&run=run-o", *both)
    expect(page.locator("mark")).to_have_text([words[3], words[4500], words[8990], "other", "other", "other"])
