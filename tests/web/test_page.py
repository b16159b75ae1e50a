"""The page in Chromium, on a server whose every answer is known."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from support.browser import CHROMIUM, chromium
from support.rules import export_aspect_rules, export_rules
from support.server import serve
from wenliu.engines import SHIPPED_MODELS

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=60_000)
TOKEN, ANALYZE = "sesame", "**/v1/analyze"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    export_rules(folder / "models")
    export_aspect_rules(folder / "models")
    (folder / "models" / "typo_zh").symlink_to(SHIPPED_MODELS / "typo_zh")
    (folder / "listed.tsv").write_text("发或\t发货\n优惠卷\t优惠券\n", "utf-8")
    typos = {"corrections": folder / "listed.tsv", "typo_threshold": 1}
    with serve(model_repo=folder / "models", token=TOKEN, **typos) as server:
        yield server


@pytest.fixture(scope="module")
def tab(server):
    """On a phone. One tab serves all tests, as a new one costs more than a test."""
    with chromium() as browser, closing(browser.new_context(locale="en-GB")) as context:
        tab = context.new_page()
        tab.set_default_timeout(60_000)
        tab.set_viewport_size({"width": 360, "height": 740})
        tab.goto(server.url)
        yield tab


@pytest.fixture
def page(tab, server):
    errors, fetched = [], []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("request", lambda request: fetched.append(request.url))
    tab.evaluate("token => { localStorage.clear(); sessionStorage.token = token }", TOKEN)
    tab.reload()
    expect(card(tab, "sentiment")).to_be_visible()
    yield tab
    tab.unroute_all()
    assert errors == []
    assert [url for url in fetched if not url.startswith(server.url)] == []


def card(page, task):
    return page.locator(f"[data-task={task}]")


def test_results_keep_their_places_after_an_emoji_and_markup_stays_text(page):
    page.fill("#text", "👍🏻𠮷，送得快<i>啊</i>呀。还没发或，很差" + "x" * 200)
    expect(card(page, "sentiment")).to_contain_text("Negative")
    expect(card(page, "aspect").locator("li span")).to_have_text(
        ["Delivery · Positive", "送得快<i>啊</i>呀"]
    )
    expect(page.locator("#marks mark")).to_have_text(["或"])
    assert page.locator("main i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    overflow = "box => box.scrollHeight - box.clientHeight"
    assert page.locator("#text").evaluate(overflow) == 0  # so the marks lie under their text


def test_a_click_or_the_keyboard_accepts_a_suggestion_and_undo_takes_it_back(page):
    page.fill("#text", "😀还没发或，😀优惠卷呢")
    expect(page.locator("#marks mark")).to_have_text(["或", "卷"])
    place = page.locator("#marks mark").last.bounding_box()
    page.mouse.click(place["x"] + 5, place["y"] + 5)
    page.click("#choices button")
    expect(page.locator("#text")).to_have_value("😀还没发或，😀优惠券呢")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#text")).to_have_value("😀还没发货，😀优惠券呢")
    expect(page.locator("#typos")).to_contain_text("No typos found")
    page.keyboard.press("ControlOrMeta+z")
    expect(page.locator("#marks mark")).to_have_text(["或"])


def test_a_suggestion_follows_its_typo_while_the_next_answer_is_awaited(page):
    page.fill("#text", "还没发或")
    expect(page.locator("#marks mark")).to_have_count(1)
    page.route(ANALYZE, lambda route: None)
    page.keyboard.press("Home")
    page.keyboard.insert_text("😀怎么")
    page.click("#typos button")
    expect(page.locator("#text")).to_have_value("😀怎么还没发货")


def test_nothing_is_sent_while_the_input_method_composes(page):
    sent = []
    page.route(ANALYZE, lambda route: (sent.append(route.request.post_data_json), route.fallback()))
    page.focus("#text")
    composition = {"text": "hen cha", "selectionStart": 7, "selectionEnd": 7}
    page.context.new_cdp_session(page).send("Input.imeSetComposition", composition)
    expect(page.locator("#text")).to_have_value("hen cha")
    page.wait_for_timeout(500)
    page.keyboard.insert_text("很差")
    expect(card(page, "sentiment")).to_contain_text("Negative")
    assert [request["text"] for request in sent] == ["很差"]


def test_a_late_answer_does_not_replace_a_newer_one(page):
    held = []
    page.route(ANALYZE, lambda route: held.append(route), times=1)
    with page.expect_request(ANALYZE):
        page.fill("#text", "很差")
    page.fill("#text", "很好")
    expect(card(page, "sentiment")).to_contain_text("Positive")
    held[0].fulfill(response=held[0].fetch())
    page.wait_for_timeout(300)
    assert "Positive" in card(page, "sentiment").inner_text()
    assert page.is_hidden("#problem")


def test_it_says_that_the_server_has_gone_and_goes_on_when_it_is_back(page):
    page.fill("#text", "很好")
    expect(card(page, "sentiment")).to_contain_text("Positive")
    page.route("**/v1/*", lambda route: route.abort("connectionrefused"))
    page.fill("#text", "很差")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    assert "Positive" not in card(page, "sentiment").inner_text()
    page.unroute_all()
    expect(card(page, "sentiment")).to_contain_text("Negative")
    assert page.is_hidden("#problem")


def test_it_asks_for_the_token_and_remembers_its_language(page):
    page.click("#language")
    page.evaluate("sessionStorage.clear()")
    page.reload()
    page.get_by_role("button", name="投诉").click()
    page.fill("#token", "wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("令牌不正确。")
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    expect(card(page, "sentiment")).to_contain_text("负面")
    assert page.is_hidden("#login")


def test_aspects_run_only_where_a_request_names_them(server):
    bearer = {"authorization": f"Bearer {TOKEN}"}
    listed = server.get("/v1/tasks", **bearer).body
    assert listed == {"tasks": ["sentiment", "typo", "aspect"], "default": ["sentiment", "typo"]}
    assert list(server.analyze({"text": "快"}, **bearer).body) == listed["default"]
