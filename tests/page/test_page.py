"""The page in Chromium, on a real collector."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from urllib.parse import urlencode

import pytest
import requests
from selenium.webdriver import ActionChains, Keys

from page import shop
from support.browser import chromium
from support.collector import Collector

TOKEN = "s3cret-token"
REFUSED = re.compile(r"Failed to load resource: (the server responded with a status of 4|net::ERR_CONN)")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("page")) as collector:
        assert collector.start(shop.DECLARED).post(shop.events(), "api/v1/lineage/batch").ok
        yield collector


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """An error in the console fails the test."""
    yield browser
    browser.driver.get("about:blank")
    assert browser.errors() == []


@pytest.fixture
def show(page, served):
    def show(view, table=None, **parameters):
        about = {"dataset": shop.address(table)} if table else {}
        page.open(f"{served.url}/#/{view}?{urlencode({**about, **parameters})}")
        page.find("main h1")

    return show


def pardon_refusals(page):
    """Chromium logs each refused request, also one that the page deals with."""
    page.driver.get("about:blank")
    assert [error for error in page.errors() if not REFUSED.search(error)] == []


def tables(page, selector=".node .title"):
    return sorted(text.removeprefix("shop.").removeprefix("public.") for text in page.texts(selector))


def node(table):
    return f'.node:has(.title[title="{shop.address(table)}"])'


def box(page, selector):
    return page.run("return arguments[0].getBoundingClientRect().toJSON()", page.find(selector))


def test_violations_show_at_home_on_the_graph_and_under_why(page, collector):
    rules = (
        '[tags]\nmoney = "raw_orders.cents"\n[[rules]]\ndataset = "public.revenue"\nnever_receives = "money"'
    )
    rules += '\n[[rules]]\ndataset = "no_such"\nrows = true'
    assert collector.start(rules).post(shop.events(), "api/v1/lineage/batch").ok
    page.open(f"{collector.url}/#/")

    page.expect("main h1", ["1 violation of the rules"])
    page.find("td", "it receives money: shop.public.raw_orders.cents -> shop.public.orders.amount ->")
    page.find("li", "'no_such', which matches nothing")
    page.click("tbody a", "shop.public.revenue")
    page.click(".tabs a", "Graph")
    page.click(f"{node('revenue')} .band", "Violates: never receives")
    page.find("td", "it receives money")


def test_a_declared_column_is_drawn_as_a_value_and_a_gaps_line_meets_its_band(page, collector):
    declared = '[[edges]]\nfrom = "public.revenue"\nto = "public.customers"\ncolumns = {name = "total"}\n'
    declared += '[[rules]]\ndataset = "public.customers"\nfresh_within = "1h"'
    assert collector.start(declared).post(shop.events(), "api/v1/lineage/batch").ok
    page.open(
        f"{collector.url}/#/graph?{urlencode({'dataset': shop.address('customers'), 'column': 'name'})}"
    )

    page.find(".wire.value", "total → name")
    mark, band = box(page, ".broken circle"), box(page, f"{node('customers')} .gap.band")
    assert band["top"] < mark["y"] + mark["height"] / 2 < band["bottom"]


def test_the_worst_source_comes_first_and_a_source_opens_its_runs(page, served, show):
    served.wait_for("spark/refunds", "never_seen")
    show("")

    page.expect("main h1", ["1 source is not reporting"])
    page.expect("tbody .name", ["spark/refunds", "dbt/shop"])
    assert tables(page, ".recent li:first-child a") == ["forecast"]

    page.find(".filters input").send_keys("data-team")
    page.expect("tbody .name", ["dbt/shop"])
    page.click("tbody a", "dbt/shop")
    page.click("tbody a", "model.forecast")
    page.find("h1", "model.forecast")

    page.driver.back()
    page.driver.back()
    page.expect("tbody .name", ["dbt/shop"])
    assert page.find(".filters input").get_property("value") == "data-team"


def test_the_keyboard_alone_finds_a_table_or_a_column(page, show):
    show("")
    page.press("/", "spoke_0")
    page.until(
        lambda: len(found := page.texts("[role=option]")) == 10 and all("spoke_0" in each for each in found)
    )
    second = page.texts("[role=option] .name")[1]
    page.press(Keys.DOWN, Keys.DOWN, Keys.UP, Keys.ENTER)
    page.expect(".subject-node .title", [second])

    page.press("/", "revenue.total", Keys.ENTER)
    page.expect(".row.asked span", ["total"])


def test_the_graph_runs_from_left_to_right_with_its_gaps_and_declared_edges(page, show):
    show("graph", "revenue")
    lefts = [box(page, node(table))["left"] for table in ("raw_orders", "orders", "revenue", "forecast")]

    assert lefts == sorted(set(lefts))
    assert len(page.texts(".wire")) == 6
    assert page.find(".wire.declared").value_of_css_property("stroke-dasharray") != "none"
    assert tables(page, ".node:has(.gap) .title") == ["customers"]
    assert "not understood" in page.texts(".broken title")[0]

    page.click("select[name=up] option", "1")
    page.until(lambda: "raw_orders" not in tables(page))
    page.click(f"{node('orders')} .expand.up", "+1 more")
    page.find(node("raw_orders"))


def test_a_column_lights_its_path_and_its_lines_meet_the_rows(page, show):
    show("graph", "revenue")
    page.click(".subject-node .row", "total")

    page.expect(f"{node('orders')} .lit span", ["customer", "amount"])
    page.expect(f"{node('raw_orders')} .lit span", ["customer", "cents"])
    assert len(page.texts(".wire.key")) == 2
    assert any("model.forecast" in text for text in page.texts(".wire.untraced"))
    line = page.run(
        "return arguments[0].getBoundingClientRect().toJSON()", page.find(".wire", "amount → total")
    )
    rows = [box(page, f"{node('orders')} .lit[title^=amount]"), box(page, ".row.asked")]
    assert [line["top"], line["bottom"]] == pytest.approx(
        sorted(row["y"] + row["height"] / 2 for row in rows), abs=2
    )

    page.driver.back()
    page.expect(".row.lit", [])


def test_what_a_column_does_not_reach_is_dimmed_and_can_be_hidden(page, show):
    show("graph", "raw_orders", column="id")
    assert tables(page, ".node:not(.dim) .title") == ["orders", "raw_orders"]
    assert "revenue" in tables(page)

    page.click(".toolbar a", "Show only its path")
    page.until(lambda: tables(page) == ["orders", "raw_orders"])


def test_the_graph_pans_zooms_and_fits_by_mouse_and_by_keyboard(page, show):
    show("graph", "revenue")
    address, viewport = page.driver.current_url, page.find(".viewport")
    viewport.send_keys("0")
    fitted = box(page, ".subject-node")

    mouse = ActionChains(page.driver, duration=0)
    mouse.drag_and_drop_by_offset(page.find(f"{node('orders')} .title"), 60, 40).perform()
    dragged = box(page, ".subject-node")
    assert (dragged["x"] - fitted["x"], dragged["y"] - fitted["y"]) == pytest.approx((60, 40), abs=1)
    assert page.driver.current_url == address  # A drag that starts on a link does not follow it.

    viewport.send_keys(Keys.ARROW_RIGHT)
    assert box(page, ".subject-node")["x"] < dragged["x"]
    viewport.send_keys("+")
    assert box(page, ".subject-node")["width"] > fitted["width"]
    page.click(".zoom button", "Fit")
    assert box(page, ".subject-node") == fitted
    page.driver.execute_cdp_cmd(
        "Input.dispatchMouseEvent", {"type": "mouseWheel", "x": 700, "y": 400, "deltaX": 0, "deltaY": 100}
    )
    page.until(lambda: box(page, ".subject-node")["width"] < fitted["width"])

    viewport.send_keys(Keys.ARROW_RIGHT * 20, Keys.TAB)
    assert box(page, ":focus")["left"] > 0  # What Tab reaches comes into sight.


def test_a_crowded_graph_starts_shallow_and_neighbours_come_a_batch_at_a_time(page, show):
    show("graph", "hub")
    assert (len(tables(page)), page.find("select[name=down]").get_property("value")) == (26, "1")

    page.click(".subject-node .expand.down", "+5 more")
    page.until(lambda: len(tables(page)) == 31)
    spans = page.run("return [...document.querySelectorAll('.node')].map((n) => n.getBoundingClientRect())")
    spokes = sorted((each["top"], each["bottom"]) for each in spans[1:])
    assert all(above[1] < below[0] for above, below in pairwise(spokes))


def test_a_cycle_is_drawn_whole(page, show):
    show("graph", "ping")

    assert (tables(page), len(page.texts(".wire"))) == (["ping", "pong"], 2)


def test_one_of_a_thousand_columns_is_found_by_typing(page, show):
    show("graph", "wide")
    assert len(page.texts(".subject-node a.row")) == 12

    page.find(".subject-node input").send_keys("c987")
    page.expect(".subject-node a.row span", ["c987"])
    page.press(Keys.TAB, Keys.ENTER)
    page.expect(f"{node('narrow')} .lit span", ["id"])


def test_why_leads_with_the_change_and_goes_on_to_its_run(page, show):
    show("graph", "forecast")
    page.click(".tabs a", "Why")

    page.expect(".change:first-child .chip", ["SQL"])
    page.expect(".change:first-child code", [shop.BAD[:8]])
    assert "amount / 100" in page.texts(".diff .added")[0]
    assert "not understood" in page.find(".gaps").text

    page.click(".change:first-child .byline a", "model.revenue")
    page.expect("pre.sql", [shop.BAD_SQL])
    assert shop.BAD in page.find(".facts").text
    assert "SQL" in page.texts(".change .chip")


def test_impact_names_owners_and_since_keeps_only_what_read_it(page, show):
    show("impact", "orders")
    assert {"revenue", "forecast"} < set(tables(page, "tbody a.name"))
    assert "finance-team" in page.find("tr", "dashboard").text
    assert page.find("tbody a[target]").get_attribute("href") == "https://bi.example/finance"

    page.find("main input").send_keys("10m ago", Keys.ENTER)
    page.find(".lead", "Nothing is known to have read it since")


def test_history_plots_rows_and_marks_failures(page, show):
    show("history", "revenue")
    heights = page.run(
        "return [...document.querySelectorAll('.point circle')].map((each) => each.cy.baseVal.value)"
    )

    assert page.texts("tbody .figure") == ["900", "\N{EN DASH}", "98", "104", "100"]
    assert heights[3] < heights[1] < heights[0] < heights[2]
    page.click(".point .failure")
    page.expect("pre.failure", ["the disk is full"])

    show("history", "revenue", partition="day=1999-01-01")
    assert page.find("main input").get_property("value") == "day=1999-01-01"


def test_the_time_picker_shows_the_graph_as_it_stood_and_the_time_stays(page, show):
    show("graph", "revenue")
    assert "forecast" in tables(page)

    page.click(".picker summary")
    page.click(".presets button", "1 day ago")
    page.until(lambda: "forecast" not in tables(page))
    page.click(".tabs a", "History")
    page.find(".lead", "4 runs")

    page.click("header a", "Back to now")
    page.find(".lead", "5 runs")


def test_a_wrong_name_or_time_says_so_and_offers_a_way_on(page, show):
    show("why", dataset="revenu")
    page.click(".candidates a", "revenue")
    page.find("h2", "What changed")

    show("graph", "revenue", column="totl")
    page.click(".candidates a", "total")
    page.expect(".row.asked span", ["total"])

    show("impact", "revenue", at="teatime")
    page.find("[role=alert]", "must be a time")
    show("constructor")
    page.find("[role=alert]", "no such view")
    pardon_refusals(page)


def test_names_sql_and_urls_stay_text(page, show):
    show("graph", "plain")
    page.click(".node .title", shop.MARKUP)
    page.click(".subject-node .row", shop.MARKUP)
    page.expect(".row.asked span", [shop.MARKUP])
    page.click(".subject-node .last a")
    page.find("pre.sql", "</pre><script>alert(1)</script>")

    assert page.texts("main img, main script") == []
    shown = "return import('./static/parts.js').then((parts) => parts.outsideLink(arguments[0]))"
    assert page.run(shown, "javascript:alert(1)") == "javascript:alert(1)"


def test_it_follows_the_systems_theme_until_told_otherwise(page, show):
    def is_dark():
        return int(re.findall(r"\d+", page.find("body").value_of_css_property("background-color"))[0]) < 128

    show("")
    page.prefer("light")
    assert not is_dark()
    page.prefer("dark")
    assert is_dark()
    page.click(".theme")
    page.driver.refresh()
    assert not is_dark()


def test_new_events_appear_and_disturb_nothing(page, served, show):
    show("graph", "wide")
    page.find(".viewport").send_keys("-", Keys.ARROW_UP)
    page.find(".subject-node input").send_keys("c12")
    before = box(page, ".subject-node")

    served.send(*shop.write("narrow", ["newcomer"]))
    page.find(node("newcomer"))
    assert box(page, ".subject-node") == pytest.approx(before, abs=1)
    page.press("3")
    page.expect(".subject-node a.row span", ["c123"])


@contextmanager
def proxy(collector):
    """It has the collector under /lineage/, and a page that links there."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            status, headers = 404, {}
            body = (
                f'<a href="http://127.0.0.1:{self.server.server_port}/lineage/#/search">Lineage</a>'.encode()
            )
            if self.path == "/wiki":
                status, headers = 200, {"Content-Type": "text/html"}
            elif self.path.startswith("/lineage/"):
                url = collector.url + self.path.removeprefix("/lineage")
                try:
                    reply = requests.request(self.command, url, headers=dict(self.headers))
                    status, headers, body = reply.status_code, reply.headers, reply.content
                except requests.RequestException:
                    return
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_behind_a_token_and_a_proxys_prefix_it_asks_once_and_keeps_no_token(page, collector):
    collector.start("", token=TOKEN)
    collector.post(shop.write("orders", []), "api/v1/lineage/batch", Authorization=f"Bearer {TOKEN}")
    with proxy(collector) as port:
        page.open(f"http://127.0.0.1:{port}/lineage/#/search")
        page.find("[type=password]").send_keys("guess", Keys.ENTER)
        page.find("[role=alert]", "not this collector's token")
        page.find("[type=password]").send_keys(Keys.BACKSPACE * 5, TOKEN, Keys.ENTER)
        page.find("tbody", "orders")

        [cookie] = page.driver.get_cookies()
        assert (cookie["path"], cookie["httpOnly"], cookie["sameSite"]) == ("/lineage", True, "Strict")
        kept = page.run("return JSON.stringify([localStorage, sessionStorage, location, document.cookie])")
        assert TOKEN not in kept + cookie["value"]

        page.open(f"http://localhost:{port}/wiki")  # To a browser, that is another site.
        page.click("a", "Lineage")
        page.find("tbody", "orders")

        page.click(".sign-out")
        page.find("[type=password]")
        pardon_refusals(page)


def test_it_says_when_the_collector_is_gone_and_carries_on_when_it_is_back(page, collector):
    page.open(collector.start("").url)
    page.expect("main h1", ["No source is being watched"])

    collector.kill()
    page.find(".outage", "cannot be reached")
    assert page.texts("main h1") == ["No source is being watched"]
    collector.start('[[sources]]\nname = "dbt/back"\nevery = "1d"')
    page.expect("tbody .name", ["dbt/back"])
    assert page.texts(".outage") == []
    pardon_refusals(page)
