"""Retake the README's picture of the page: `cd tests && python -m support.screenshot`."""

from pathlib import Path

from support.browser import chromium
from support.server import serve

FILE = Path(__file__).parents[2] / "docs" / "page.png"

with serve() as server, chromium() as browser:
    size = {"width": 1040, "height": 600}
    page = browser.new_page(locale="en", viewport=size, device_scale_factor=1.25)
    page.goto(server.url)
    for example in ("Review", "Complaint"):  # the first warms the models up
        page.get_by_role("button", name=example).click()
        page.wait_for_selector("#results[aria-busy=false]")
    page.mouse.move(0, 0)
    page.screenshot(path=FILE, full_page=True, animations="disabled")
