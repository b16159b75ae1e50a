"""Retake the README's picture of the page: `cd tests && python -m support.screenshot`."""

from io import BytesIO
from pathlib import Path

from PIL import Image

from support.browser import chromium
from support.server import serve

FILE = Path(__file__).parents[2] / "docs" / "page.png"

with serve() as server, chromium() as browser:
    size = {"width": 960, "height": 300}
    page = browser.new_page(locale="en", viewport=size, device_scale_factor=1.5)
    page.goto(server.url)
    page.get_by_role("button", name="Complaint").click()
    page.wait_for_selector("#timing:not(:empty)")
    page.mouse.move(0, 0)
    taken = page.screenshot(full_page=True, animations="disabled")
Image.open(BytesIO(taken)).quantize(256, Image.Quantize.FASTOCTREE).save(FILE, optimize=True)
