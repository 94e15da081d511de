"""Draws analysis.png, from the project's root. It needs Chromium."""

import subprocess
import tempfile
from pathlib import Path

import quatorze

GO = """<script>setTimeout(() => document.querySelector(".qz-games")
    .dispatchEvent(new CustomEvent("go", {detail: 4})), 1000)</script>"""

with tempfile.TemporaryDirectory() as folder:
    page = Path(folder) / "review.html"
    quatorze.analyse("tests/records/piquet.jsonl", game=1, html=page)
    page.write_text(page.read_text() + GO)
    flags = "--headless", "--no-sandbox", "--hide-scrollbars", "--virtual-time-budget=3000"
    flags += "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1120,1400"
    picture = Path(__file__).with_suffix(".png").resolve()
    subprocess.run(["chromium", *flags, f"--screenshot={picture}", page.as_uri()], check=True)
