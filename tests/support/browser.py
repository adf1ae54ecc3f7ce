"""Headless Chromium, with the few moves that tests of the page make. Each waits for the page."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from support.backend import wait_until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1400,900",
]


@contextmanager
def chromium(profile):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    driver = shutil.which("chromedriver")
    assert program and driver, "chromium and chromedriver must be on PATH; see scripts/need.sh"
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield Browser(session)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        """Afresh, even if only the fragment differs."""
        self.driver.get("about:blank")
        self.driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector
        )

    def until(self, condition):
        try:
            return wait_until(condition)
        except AssertionError:
            shown = self.run("return document.body.innerText")[:2000]
            raise AssertionError(f"{self.driver.current_url} shows:\n{shown}\n{self.errors()}") from None

    def expect(self, selector, texts):
        """Until exactly these match, in this order."""
        try:
            self.until(lambda: self.texts(selector) == texts)
        except AssertionError as error:
            raise AssertionError(f"{selector} has {self.texts(selector)}, not {texts}. {error}") from None

    def find(self, selector, text=""):
        script = """const [selector, text] = arguments;
            return [...document.querySelectorAll(selector)].find((each) => each.textContent.includes(text))"""
        return self.until(lambda: self.run(script, selector, text))

    def click(self, selector, text=""):
        def clicked():
            try:
                self.find(selector, text).click()
            except StaleElementReferenceException:
                return False
            return True

        self.until(clicked)

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def within(self, element, selector):
        return element.find_elements(By.CSS_SELECTOR, selector)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def errors(self):
        """Those in the console since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
