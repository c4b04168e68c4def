"""usage: browser.py PAGE

Uses the report of hostile.c in Chromium, by keyboard, and fails if it does not behave.
"""

import base64
import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait


def column(browser: webdriver.Chrome, index: int) -> list[str]:
    return [cell.text for cell in browser.find_elements(By.CSS_SELECTOR, f"#loops tbody tr > :nth-child({index})")]


def brightness(browser: webdriver.Chrome) -> int:
    colour = browser.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")
    return int(colour.split("(")[1].split(",")[0])


def tab_to(browser: webdriver.Chrome, selector: str) -> None:
    for _ in range(200):
        browser.switch_to.active_element.send_keys(Keys.TAB)
        if browser.execute_script("return document.activeElement.matches(arguments[0])", selector):
            return
    raise AssertionError(f"the keyboard does not reach {selector}")


def check_calls(browser: webdriver.Chrome) -> None:
    browser.find_element(By.ID, "search").send_keys("MAIN")
    bar = browser.find_element(By.CSS_SELECTOR, "#flame .match")
    share = float(bar.get_attribute("title").split("%")[0])
    assert bar.text == "main" and float(browser.find_element(By.ID, "found").text.split("%")[0]) >= share - 0.1
    narrow = browser.find_elements(By.CSS_SELECTOR, "#flame div")[-1]
    browser.execute_script("arguments[0].click()", narrow)
    assert abs(narrow.rect["width"] - browser.find_element(By.ID, "flame").rect["width"]) < 2


def check(browser: webdriver.Chrome) -> None:
    assert browser.execute_script("return window.hacked") is None
    assert len(browser.find_elements(By.CSS_SELECTOR, "script, img, b")) == 1
    text = browser.find_element(By.TAG_NAME, "body").text
    for hostile in ["<img src=x onerror=", "<script>window.hacked=2", "window.hacked=3</script>", "</svg><svg onload"]:
        assert hostile in text, hostile
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0

    # Loop 1 and the whole run, for one, would lie at about the same place.
    shapes = browser.find_elements(By.CSS_SELECTOR, ".mark text")
    boxes = [shape.rect for shape in shapes if shape.is_displayed()]
    assert boxes
    for index, a in enumerate(boxes):
        assert all(abs(a["x"] - b["x"]) + abs(a["y"] - b["y"]) > 10 for b in boxes[:index]), boxes

    for scheme, is_light in [("dark", False), ("light", True)]:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        assert (brightness(browser) > 200) == is_light
    tab_to(browser, "#theme")
    browser.switch_to.active_element.send_keys(Keys.ENTER)
    assert brightness(browser) < 50

    tab_to(browser, ".point")
    entry = browser.switch_to.active_element.get_attribute("data-entry")
    assert browser.find_element(By.CSS_SELECTOR, "tr.active").get_attribute("data-entry") == entry
    browser.switch_to.active_element.send_keys(Keys.ENTER)
    # The card gets the focus once the browser has followed the link.
    focused = "return document.activeElement.closest('details[open]')?.id"
    WebDriverWait(browser, 120).until(lambda it: it.execute_script(focused) == entry)

    assert column(browser, 1)[:2] == ["1", "2"]
    heading = browser.find_element(By.XPATH, "//*[@id='loops']//button[text()='Time']")
    for descends in [True, False]:
        heading.send_keys(Keys.ENTER)
        shares = [float(cell.strip("<%")) for cell in column(browser, 3) if cell != "n/a"]
        assert shares == sorted(shares, reverse=descends) and shares[0] != shares[-1], shares

    check_calls(browser)
    browser.set_window_size(420, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert brightness(browser) > 200
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")
    assert not browser.get_log("browser"), browser.get_log("browser")


def main() -> None:
    options = webdriver.ChromeOptions()
    for flag in ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1300,900"]:
        options.add_argument(flag)
    # The page needs no network, and so the browser gets none.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    with webdriver.Chrome(options=options, service=Service(shutil.which("chromedriver"))) as browser:
        browser.get(Path(sys.argv[1]).resolve().as_uri())
        check(browser)


if __name__ == "__main__":
    main()
