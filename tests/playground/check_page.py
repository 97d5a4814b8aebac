"""Drives the playground in headless Chromium. Build the page and build/bin/baton-backprop first."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from browser import Browser

ROOT = Path(__file__).resolve().parent.parent.parent
PAGE = ROOT / "runs" / "playground" / "index.html"
BACKPROP = ROOT / "build" / "bin" / "baton-backprop"
PHONE, PROJECTOR = (390, 844), (1920, 1080)
PRINTED = 1e-9  # baton-backprop prints ten digits
AT_REST = "latest && !latest.busy && latest.step === state.steps"

browser: Browser


def backprop(**flags: object) -> Any:
    command = [str(BACKPROP), "--json", *(f"--{name}={value}" for name, value in flags.items())]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def setUpModule() -> None:
    global browser
    browser = Browser()
    unittest.addModuleCleanup(browser.close)


class Playground(unittest.TestCase):
    def open(self, size: tuple[int, int] = PROJECTOR, /, **fields: object) -> None:
        browser.resize(*size)
        browser.open(PAGE.as_uri() + "#" + "&".join(f"{name}={value}" for name, value in fields.items()))
        browser.wait_for("state.panel || !byId('failure').hidden")

    def tearDown(self) -> None:
        self.assertEqual(browser.errors(), [])
        self.assertEqual(browser.value("document.getElementById('failure')?.textContent ?? ''"), "")

    def assert_close(self, got: list[float], wanted: list[float], share: float) -> None:
        self.assertEqual(len(got), len(wanted))
        for a, b in zip(got, wanted, strict=True):
            self.assertAlmostEqual(a, b, delta=share * max(1e-2, *map(abs, wanted)))

    def assert_shown(self, cells: str, wanted: list[float]) -> None:
        """The page rounds to three digits, or to two below 0.1."""
        texts = browser.value(f"[...document.querySelectorAll('{cells}')].map(cell => cell.innerText)")
        rounded = [float(f"{value:.{2 if abs(value) < 0.1 else 3}g}") for value in wanted]
        self.assert_close([float(text.replace("−", "-")) for text in texts], rounded, PRINTED)

    def test_it_is_one_small_file(self) -> None:
        self.assertLess(PAGE.stat().st_size, 3_000_000)
        self.assertNotRegex(PAGE.read_text("utf-8"), r"""(src|href)=["'](?!#|data:)|@import""")

    def test_the_gradient_is_that_of_baton_backprop(self) -> None:
        for numbers in (
            {"x": "1,2,4,9", "dy": "1,-1,0,2", "gamma": 1, "eps": 1e-5},
            {"x": "-7.5,0.3,2,2", "dy": "-3,0.1,2.5,1", "gamma": -1.7, "eps": 3},
            {"x": "0,0.001,0.002,0.004", "dy": "1,-1,0,2", "gamma": 2, "eps": 1e-5},
            {"x": "5,5,5,5", "dy": "1,0,0,0", "gamma": 1, "eps": 1e-8},
        ):
            self.open(**numbers)
            wanted, drawn = backprop(**numbers), browser.value("drawn")
            for name in ("direct", "via_mean", "via_variance", "dx"):
                self.assert_close(drawn["terms"][0][name], wanted[name], PRINTED)
                self.assert_shown(f"#{name} td", wanted[name])
            steps = dict(enumerate(drawn["steps"], 1))
            for number, name in {1: "dxhat", 2: "dvariance", 4: "dmean", 7: "dx", 8: "dgamma", 9: "dbeta"}.items():
                self.assert_close(steps[number]["so_far"], wanted[name], 1e-5)
            for step in steps.values():
                upstream = (step["upstream"] * 4)[:4]
                self.assert_close([u * v for u, v in zip(upstream, step["local"], strict=True)], step["result"], 1e-5)
            self.assertEqual("ε dominates" in browser.text("#laws"), wanted["variance"][0] < wanted["eps"])

    def test_the_keyboard_steps_switches_and_drags(self) -> None:
        self.open()
        browser.press("Left", "Right", "Right", "Right", "Right", "Right")
        self.assertEqual(browser.text("#step-number"), "Step 6 of 9")
        browser.focus("[name=direct]")
        browser.press("Tab", "Space")
        self.assertIn("switched off", browser.text("#step"))
        browser.focus("[name=x]")
        browser.press("Right", "Right")
        wanted = backprop(x="1.2,2,4,9")
        without_mean = [a + b for a, b in zip(wanted["direct"], wanted["via_variance"], strict=True)]
        self.assert_shown("#dx td", without_mean)
        self.assert_close(browser.value("drawn.steps[6].so_far"), without_mean, 1e-5)
        browser.wait_for("location.hash === '#panel=gradient&x=1.2,2,4,9&via_mean=off&step=6'")

    def test_a_finger_drags_and_taps(self) -> None:
        self.open(PHONE)
        browser.touch("[name=x]", 0.55, 0.3, 0.02)
        self.assertLess(browser.value("state.x[0]"), -9)
        browser.touch("#direct label")
        browser.touch('#gradient [data-step="1"]')
        self.assertEqual(browser.value("[state.direct, state.step]"), ["off", 2])

    def test_a_bad_address_gives_the_defaults(self) -> None:
        self.open(panel="<b>", x="1,2", dy="1,NaN,0,0", eps=0, step=99, gamma="")
        self.assertEqual(
            browser.value("[state.panel, state.x, state.dy, state.eps, state.step, state.gamma]"),
            ["gradient", [1, 2, 4, 9], [1, -1, 0, 2], 1e-8, 9, 1],
        )

    def test_the_geometry_is_that_of_baton_backprop(self) -> None:
        self.open(panel="geometry", point="-1,2.5,0.5", g="2,-0.5,1")
        browser.press("Right", "Right")
        self.assertIn("radial", browser.text("#stage"))
        wanted = backprop(x="-1,2.5,0.5", dy="2,-0.5,1")
        drawn = {name: records[0] for name, records in browser.value("drawn").items()}
        self.assert_close(drawn["xhat"]["values"], wanted["xhat"], PRINTED)
        self.assert_close(drawn["dx"]["values"], wanted["dx"], PRINTED)
        self.assert_close([drawn["xhat"]["length"]], [drawn["circle"]["radius"]], 1e-4)
        along = sum(a * b for a, b in zip(drawn["tangent"]["place"], drawn["xhat"]["place"], strict=True))
        self.assert_close([drawn["without_shift"]["place"][2], along], [0, 0], 1e-2)
        self.open(panel="geometry", point="1,1,1", g="0,0,0", stage=4)
        self.assertNotIn("NaN", browser.value("byId('geometry').innerHTML"))

    def test_training_pausing_fading_and_recalibrating(self) -> None:
        self.open(panel="training", batch=32)
        browser.touch("#train")
        browser.wait_for("latest?.step >= 150")
        browser.touch("[data-panel=geometry]")  # the page answers while the run goes on
        self.assertEqual(browser.value("[byId('geometry').hidden, latest.busy]"), [False, True])
        browser.touch("[data-panel=training]")
        browser.touch("#train")
        browser.wait_for(f"{AT_REST} && !pausing")
        normed, plain = browser.value("latest.runs")
        self.assertGreater(normed["accuracy"], max(0.65, plain["accuracy"] + 0.1))

        browser.focus("[name=fade]")
        browser.press("End", "Left", "Left", "Left", "Left", "Tab", "Enter")
        browser.wait_for("latest.request.calibrated === 0.7")
        faded = browser.value("latest.runs[0]")
        self.assertEqual(faded["accuracy"], normed["accuracy"])
        self.assertLess(faded["faded_accuracy"], normed["accuracy"] - 0.2)
        self.assertGreater(faded["recalibrated_accuracy"], normed["accuracy"] - 0.03)
        self.assertIn(f"{faded['recalibrated_accuracy']:.1%}", browser.text("#scores"))
        histograms = browser.value("latest.histograms")
        self.assert_close([sum(histogram["shares"]) for histogram in histograms], [1] * 6, 1e-9)

        browser.wait_for("location.hash.includes('calibrated=70')")
        browser.open(browser.value("location.href"))
        browser.wait_for(AT_REST)
        self.assertEqual(browser.value("latest.runs[0]"), faded)

    def test_a_run_that_diverges_says_so(self) -> None:
        self.open(panel="training", norm="group", rate=100, batch=8, steps=50)
        browser.wait_for(AT_REST)
        self.assertIn("no norm has diverged", browser.text("#health"))
        self.assertIn("≥", browser.value("byId('loss').textContent"))  # its loss does not set the axis
        self.open(panel="training", norm="layer", batch=8, steps=20)
        browser.wait_for(AT_REST)
        self.assertNotIn("diverged", browser.text("#health"))

    def test_nothing_scrolls_sideways(self) -> None:
        sticks_out = "document.documentElement.scrollWidth > document.documentElement.clientWidth"
        self.open(x="0,0.001,0.002,0.004", step=2)
        for panel in ("gradient", "geometry", "training"):
            browser.touch(f"[data-panel={panel}]")
            browser.wait_for("state.panel !== 'training' || latest")
            for size in (PHONE, (1024, 768), PROJECTOR):
                browser.resize(*size)
                self.assertFalse(browser.value(sticks_out), (panel, size))

        browser.resize(*PHONE)
        for flags in ([], ["--x=0,0.001,0.002,0.004"], ["--shape=9x30x3x5", "--norm=group"]):
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run([BACKPROP, "--out", folder, *flags], check=True, capture_output=True)
                browser.open(Path(folder, "report.html").as_uri())
                self.assertFalse(browser.value(sticks_out), flags)


if __name__ == "__main__":
    unittest.main()
