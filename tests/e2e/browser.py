"""Debian's Chromium, without a window and with no way to reach another machine."""

import json
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    "--headless=new",
    "--no-sandbox",  # it refuses to start as root otherwise
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
    "--window-size=1200,1000",
]


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))

    def open(self, url):
        self.driver.get("about:blank")
        self.console()
        self.requests()
        self.driver.get(url)

    def console(self):
        """What the page has logged since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses that it has asked for since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]
        return [url for url in urls if not url.startswith("data:")]

    def find(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector="body"):
        script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
        return "\n".join(self.driver.execute_script(script, selector))

    def cards(self):
        return self.driver.execute_script(
            "return [...document.querySelectorAll('.card')].map(c => c.dataset.card)"
        )

    def plotted(self, card):
        """The rows, x first, that a card's plot is drawing."""
        script = "return document.querySelector(`[data-card='${arguments[0]}']`)?.chart?.graph.rawData_"
        return self.driver.execute_script(script, card)

    def ink(self, card):
        """How many pixels of a card's plot have a strong colour, as its lines do and its grid does not."""
        script = """
            const canvas = document.querySelector(`[data-card='${arguments[0]}'] canvas`);
            if (!canvas) return 0;
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            const pixels = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
            return pixels.filter(p => p >>> 24 > 128 && Math.abs((p & 255) - (p >> 16 & 255)) > 60).length"""
        return self.driver.execute_script(script, card)

    def wait(self, condition, seconds=60):
        return WebDriverWait(self.driver, seconds, 0.1).until(lambda _: condition())
