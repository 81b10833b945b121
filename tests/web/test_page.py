import csv
import shutil

import pytest
from helpers import sound_of

import fewsound
from fewsound.corpus import read_corpus

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(demo):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    microphone = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={demo}/examples/steam/1.wav",
    ]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS + microphone)
        yield browser.new_page(viewport={"width": 1280, "height": 900})
        browser.close()


def add_class(page, label):
    page.get_by_label("New class").fill(label)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=label, exact=True)).to_be_visible()


def test_from_no_model_to_exported_results(page, serve, demo, night, audio, tmp_path):
    expect.set_options(timeout=30_000)
    path, trouble, asked = tmp_path / "new.fewsound", [], []
    address, _ = serve(path, "--audio", audio, "--encoder", "builtin")
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("dialog", lambda dialog: trouble.append(dialog))
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address)
    expect(page.get_by_text("Start with a class")).to_be_visible()

    for label in ("bell", "bird"):
        add_class(page, label)
        page.locator("input[type=file]").set_input_files(sorted(demo.glob(f"examples/{label}/*"))[:3])
        expect(page.locator(".tile")).to_have_count(3)
    add_class(page, MARKUP)
    page.get_by_role("button", name="Record").click()
    page.wait_for_timeout(1500)
    page.get_by_role("button", name="Stop recording").click()
    expect(page.locator(".tile")).to_have_count(1)
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Class name").fill("steam")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="steam")).to_be_visible()

    add_class(page, "siren")
    page.get_by_role("link", name="Recordings").click()
    siren, box = read_corpus(night)[1], page.locator(".strip .sound").first
    expect(page.get_by_role("button", name="Next event")).to_be_enabled()
    area = box.bounding_box()
    page.mouse.move(area["x"] + area["width"] * siren.start / 20, area["y"] + 60)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * siren.end / 20, area["y"] + 60)
    page.mouse.up()
    page.locator("[data-label=siren]").click()
    expect(page.locator(".event", has_text="siren")).not_to_have_count(0)

    page.get_by_role("link", name="Review").click()
    keys = {"bell": "1", "bird": "2", "siren": "3", "steam": "4"}
    for _ in range(12):
        name = page.locator(".review").get_attribute("data-name")
        right = page.locator(".review h1").inner_text().endswith(f" {sound_of(name)}?")
        page.keyboard.press("Enter" if right else keys.get(sound_of(name), "0"))
        expect(page.locator(f".review[data-name='{name}']")).to_have_count(0)
    expect(page.get_by_text("Nothing left to review")).to_be_visible()
    page.keyboard.press("z")
    expect(page.locator(f".review[data-name='{name}']")).to_be_visible()
    assert page.locator(".review img").evaluate("picture => picture.decode().then(() => picture.naturalWidth)") > 100

    page.get_by_text("Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Clip labels, CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert len(rows) == 12 and all(row["label"] == sound_of(row["path"]) for row in rows if row["label"])
    assert fewsound.load(path).classes == ["bell", "bird", "siren", "steam"] and len(fewsound.load(path).examples) == 19
    assert not trouble and all(url.startswith(address) for url in asked)
