"""The console in headless Chromium. `make test-console` runs this."""

import re
import unittest

from instance import Instance, calls
from playwright.sync_api import expect

CONFIG = """
[tools.payments]
kind = "echo"
operations.lookup = { side_effect_class = "none" }
operations.refund = { side_effect_class = "external-write" }
"""
REFUNDER = """---
description: Refunds an order.
version: 1.0.0
tools: [payments/refund]
---
Refund what is asked.
"""
PHONE = {"width": 360, "height": 740}


def script(request):
    """Refunds with the goal as its note, and then says so."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"content": "The refund is made."}
    return calls(request, "refund", {"cents": 1200, "note": last["content"]})


class Console(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.instance = cls.enterClassContext(Instance(CONFIG, script))
        cls.url, cls.browser = cls.instance.serve(), cls.instance.browser()
        cls.instance.write("refunder.agent.md", REFUNDER)
        # A debug build takes a while to compile the first agent.
        expect.set_options(timeout=120_000)

    def setUp(self):
        """Gives each test a project of its own, and a page that must log no error and break no policy."""
        self.project, remit = self._testMethodName[5:45], self.instance.remit
        remit("project", "create", self.project, "--enable", "payments", "--enable", "default")
        remit("publish", "refunder.agent.md", "--project", self.project)
        self.token = remit("token", "create", "--project", self.project, "--actor", "ada", "--role", "admin")
        self.errors = []
        self.page = self.open()

    def tearDown(self):
        self.assertEqual(self.errors, [])

    def open(self, **options):
        context = self.browser.new_context(**options)
        self.addCleanup(context.close)
        context.set_default_timeout(120_000)
        # Chromium reports each violation of the content security policy as an error here.
        context.on("console", lambda message: message.type in ("error", "warning") and self.errors.append(message.text))
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        return context.new_page()

    def click(self, role, name):
        self.page.get_by_role(role, name=name).first.click()

    def sign_in(self):
        self.page.goto(self.url)
        self.page.get_by_label("Token").fill(self.token)
        self.click("button", "Sign in")
        expect(self.page.get_by_role("heading", name="Nothing has run yet")).to_be_visible()

    def launch(self, goal):
        """Starts a run, and waits in its thread until it has parked."""
        self.click("link", "Launch")
        self.page.get_by_label("Message").fill(f"@refunder {goal}")
        expect(self.page.locator("#capability")).to_contain_text(re.compile("Must ask\\s*tool:payments/refund"))
        self.click("button", "Send")
        expect(self.page.locator("#messages .pill")).to_have_text("waiting")

    def test_a_launched_run_parks_is_approved_and_completes_as_one_watches(self):
        self.sign_in()
        self.launch("order 7")
        self.click("link", "See what it waits for")
        watcher, self.page = self.page, self.page.context.new_page()
        expect(watcher.locator("h1 .pill")).to_have_text("waiting")
        watcher.evaluate("window.isSamePage = true")

        self.page.goto(self.url)
        self.click("link", "Decisions 1")
        expect(self.page.locator(".exact")).to_have_text('{"cents": 1200, "note": "order 7"}')
        self.page.get_by_label("Reason").fill("The order was lost")
        self.click("button", "Approve")
        expect(self.page.get_by_role("heading", name="Nothing waits for a decision")).to_be_visible()

        expect(watcher.locator("h1 .pill")).to_have_text("completed")
        expect(watcher.locator(".timeline")).to_contain_text("approved by did:remit:user:ada The order was lost")
        expect(watcher.locator("main")).to_contain_text("The chain verifies.")
        self.assertTrue(watcher.evaluate("window.isSamePage"))
        with watcher.expect_download() as export:
            watcher.get_by_role("button", name="Export").click()
        self.assertIn("verified", self.instance.remit("verify", str(export.value.path())))

    def test_a_published_version_is_compared_with_the_last(self):
        self.sign_in()
        for name in ["Agents", "refunder", "New version"]:
            self.click("link", name)
        box = self.page.get_by_label("Definition")
        box.fill(box.input_value().replace("1.0.0", "1.1.0").replace("- refund", "- refund\n  - lookup", 1))
        self.click("button", "Publish")
        expect(self.page.locator("h1")).to_have_text("Version 1.0.0 to 1.1.0")
        expect(self.page.locator("main")).to_contain_text("Authority widens.")
        expect(self.page.locator(".changes li").first).to_have_text("widerimport: adds tool:payments/lookup")
        expect(self.page.locator(".added").last).to_contain_text("- lookup")

    def test_a_built_component_is_published_with_its_suite(self):
        self.instance.write("tested.agent.md", "---\nversion: 1.0.0\nobservability: { eval_suite_ids: [hi] }\n---\nHi.")
        self.instance.write("hi.yaml", "- { name: greets, input: Hi, stubs: [{ call: model, reply: Hello }] }")
        self.instance.remit("build", "tested.agent.md", "-o", "tested.wasm")
        self.sign_in()
        for name in ["Agents", "Publish an agent"]:
            self.click("link", name)
        for label, name, field in [("built component", "tested.wasm", "component"), ("suites", "hi.yaml", "files")]:
            self.page.get_by_label(label).set_input_files(self.instance.home / name)
            expect(self.page.locator(f"[name={field}]")).not_to_have_value("")
        self.click("button", "Publish")
        expect(self.page.get_by_role("region", name="Evaluations")).to_contain_text("1 case passed")

    def test_a_keyboard_alone_signs_in_launches_and_declines(self):
        keyboard = self.page.keyboard

        def reach(locator):
            expect(locator).to_be_enabled()
            for _ in range(60):
                if locator.evaluate("element => element === document.activeElement"):
                    return expect(locator).to_have_css("outline-style", "solid")
                keyboard.press("Tab")
            self.fail(f"Tab never reaches {locator}")

        def press(role, name):
            reach(self.page.get_by_role(role, name=name).first)
            with self.page.expect_navigation():
                keyboard.press("Enter")

        self.page.goto(self.url)
        reach(self.page.get_by_label("Token"))
        keyboard.type(self.token)
        press("button", "Sign in")
        keyboard.press("Tab")
        expect(self.page.get_by_role("link", name="Skip to the content")).to_be_focused()
        press("link", "Launch a run")
        reach(self.page.get_by_label("Message"))
        keyboard.press("ControlOrMeta+a")
        keyboard.type("@refunder order 8")
        expect(self.page.locator("#capability h2")).to_contain_text("refunder")
        press("button", "Send")
        press("link", "See what it waits for")
        press("button", "Decline")
        expect(self.page.locator(".timeline")).to_contain_text("declined by did:remit:user:ada")
        press("button", "Sign out")
        expect(self.page.locator("h1")).to_have_text("Sign in")

    def test_it_works_without_the_script(self):
        self.page = self.open(java_script_enabled=False)
        self.sign_in()
        self.click("link", "Launch")
        self.click("link", "@refunder")
        self.page.get_by_label("Message").fill("@refunder order 9")
        self.click("button", "Send")
        expect(self.page.locator("#messages .handoff")).to_contain_text("refunder")

    def test_every_page_fits_a_phone_and_labels_its_controls(self):
        self.instance.write("tone.md", "w" * 300)
        self.instance.remit("prompts", "publish", "k" * 150, "tone.md", "--project", self.project)
        self.page = self.open(viewport=PHONE, color_scheme="dark")
        self.sign_in()
        self.launch("<img src=x onerror=alert(1)> \u202e" + "x" * 300)
        base, seen = f"{self.url}/p/{self.project}/", set()
        left = [self.page.url]
        while left:
            address = left.pop()
            # One page of each kind is enough.
            kind = re.sub(r"\?.*|#.*|(?<=records/)\d+|(?<=agents/)(?!refunder)\w+", "", address)
            if kind in seen or not address.startswith(base):
                continue
            seen.add(kind)
            self.page.goto(address)
            left += self.page.locator("a").evaluate_all("links => links.map(link => link.href)")
            self.assertEqual(self.page.evaluate("document.documentElement.scrollWidth"), PHONE["width"], address)
            self.assertEqual([self.page.locator(part).count() for part in ["main", "h1", "main img"]], [1, 1, 0])
            controls = self.page.locator("input:not([type=hidden]), select, textarea")
            self.assertTrue(controls.evaluate_all("all => all.every(control => control.labels.length)"), address)
        self.assertGreaterEqual(len(seen), 16, seen)
