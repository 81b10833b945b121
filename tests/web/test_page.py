"""The page in Chromium. Nothing here sleeps: each step waits for what it expects to see."""

import http.client
import http.server
import re
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, closing

import numpy as np
import pytest
import uvicorn
from calling import rows_of
from helpers import sound_of, tone, write_wav

import fewsound
from fewsound.audio.synthetic import scene
from fewsound.corpus import read_corpus
from fewsound.web.app import create_app

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)>"
TOKEN = "a-long-enough-token"
PATIENCE_MS = 60_000
NOTE_MICROPHONES = """
    window.tracks = [];
    const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => {
      const stream = await ask(wanted);
      tracks.push(...stream.getTracks());
      document.body.dataset.microphones = tracks.length;
      return stream;
    };
"""


@pytest.fixture(scope="module")
def browser(demo):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    microphone = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={demo}/examples/steam/1.wav",
    ]
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS + microphone)


@pytest.fixture
def start(open_workspace):
    """Starts a server in this process, and gives its address."""
    with ExitStack() as stack:

        def started(*given, token=None, **settings):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            app = create_app(open_workspace(*given, **settings), token)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}/"

        yield started


@pytest.fixture
def page(browser, start):
    """Afterwards, no script may have failed, no name may have run as one, and nothing may have come from elsewhere."""
    context, trouble = browser.new_context(viewport={"width": 1280, "height": 900}, ignore_https_errors=True), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: "//127.0.0.1:" in request.url or trouble.append(request.url))
    yield context.new_page()
    context.close()
    assert not trouble


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def add_class(page, label):
    page.get_by_label("New class").fill(label)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=label, exact=True)).to_be_visible()


def rename(page, label):
    press(page, "Rename")
    page.get_by_label("Class name").fill(label)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=label, exact=True)).to_be_visible()


def download(page, name):
    page.get_by_text("Download", exact=True).click()
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return rows_of(started.value.path().read_bytes())


def drag(page, start, end):
    """Between two times of the timeline, at its first zoom of 50 pixels a second."""
    page.locator(".timeline").evaluate("(node, left) => { node.scrollLeft = left }", 50 * start - 200)
    box = page.locator(".track").bounding_box()
    page.mouse.move(box["x"] + 50 * start, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 50 * end, box["y"] + 60)
    page.mouse.up()


def drop(page, paths):
    """As the operating system does, so that folders can be dropped too."""
    box, session = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})


def folder_of(tmp_path, *files):
    (folder := tmp_path / "few").mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder


def test_from_no_model_to_downloaded_labels(page, start, demo, tmp_path):
    path, folder = (
        tmp_path / "new.fewsound",
        folder_of(tmp_path, *demo.glob("recordings/b*"), demo / "recordings/knock-1.wav"),
    )
    page.goto(start(path, folder, encoder="builtin"))
    expect(page.get_by_text("Start with a class")).to_be_visible()
    for label, sound in ((MARKUP, "bell"), ("bird", "bird")):
        add_class(page, label)
        page.locator("input[type=file]").set_input_files(sorted(demo.glob(f"examples/{sound}/*"))[:3])
        expect(page.locator(".tile")).to_have_count(3)

    page.get_by_role("link", name="Review").click()
    labels, keys = {"bell": MARKUP, "bird": "bird", "knock": ""}, {"bell": "1", "bird": "2", "knock": "0"}
    for _ in range(5):
        name = page.locator(".review").get_attribute("data-name")
        is_right = page.locator(".review h1").inner_text().endswith(f" {labels[sound_of(name)]}?")
        page.keyboard.press("Enter" if is_right else keys[sound_of(name)])
        expect(page.locator(f".review[data-name='{name}']")).to_have_count(0)
    expect(page.get_by_text("Nothing left to review")).to_be_visible()
    page.keyboard.press("z")
    expect(page.locator(f".review[data-name='{name}']")).to_be_visible()
    assert page.locator(".review img").evaluate("picture => picture.decode().then(() => picture.naturalWidth)") > 100
    page.keyboard.press("r")
    expect(page.get_by_text("Nothing left to review")).to_be_visible()

    rows = download(page, "Labels, CSV")
    assert [(row["label"], row["by"]) for row in rows] == [(labels[sound_of(row["path"])], "person") for row in rows]
    assert fewsound.load(path).counts == {MARKUP: 5, "_other": 1, "bird": 5}


def test_every_mark_on_a_timeline_is_downloaded(page, start, night, tmp_path):
    page.goto(
        start(tmp_path / "new.fewsound", folder_of(tmp_path, night / "night.wav"), encoder="builtin", kind="sounds")
    )
    add_class(page, "call")
    page.get_by_role("link", name="Recordings").click()
    page.get_by_role("link", name="night.wav").click()
    spans = [(clip.start, clip.end) for clip in read_corpus(night) if not 17 < clip.start < 22][:11]
    for span in [*spans, (19.2, 20.8)]:  # the last crosses the edge of a picture
        drag(page, *span)
        if span == spans[-1]:
            press(page, "Zoom in"), press(page, "Zoom out")
        page.keyboard.press("1")
    expect(page.locator("#undo")).to_contain_text("night.wav at 19.2 s as call")
    rows = download(page, "Events, CSV")
    marks = [(float(row["start"]), float(row["end"])) for row in rows if row["by"] == "person"]
    np.testing.assert_allclose(marks, sorted([*spans, (19.2, 20.8)]), atol=0.03)

    page.reload()
    expect(page.locator(".total")).to_contain_text(f"{len(rows)} events")
    for row in rows:
        page.keyboard.press("n")
        expect(page.get_by_text(re.compile("What is"))).to_contain_text(f"What is {int(float(row['start']) + 0.005)}.")
    page.keyboard.press("n")
    expect(page.get_by_text("There are no more events")).to_be_visible()


def test_a_download_is_whole_however_early_and_whatever_has_become_of_the_folder(page, start, path, audio):
    (audio / "notes.wav").write_text("not audio")
    page.goto(start(path, audio))
    early = download(page, "Events, CSV")
    expect(page.locator("#toast")).to_contain_text("1 file could not be read")
    assert len(early) == len(fewsound.load(path).detect(f"{path}.index"))
    assert {"night.wav", "bird-1.wav"} <= {row["path"].rpartition("/")[2] for row in early}
    (audio / "bird-1.wav").unlink()
    assert download(page, "Events, CSV") == [row for row in early if not row["path"].endswith("bird-1.wav")]
    statuses = {row["path"]: row["status"] for row in download(page, "Labels, CSV")}
    assert statuses.keys() == set(map(str, audio.iterdir())) and statuses[str(audio / "notes.wav")] == "error"


def test_the_lists_follow_the_folder_to_their_ends(page, start, path, demo, tmp_path):
    bell, bird = (demo / "recordings" / name for name in ("bell-1.wav", "bird-1.wav"))
    folder = folder_of(tmp_path, bell)
    address = start(path, folder)
    page.goto(f"{address}#clips")
    expect(page.locator(".tile")).to_contain_text(re.compile(r"bell\d+%"))
    shutil.copy(bird, folder / "bell-1.wav")
    expect(page.locator(".tile")).to_contain_text(re.compile(r"bird\d+%"))

    for number in range(48):
        shutil.copy(bird, folder / f"copy-{number}.wav")
    page.get_by_label("Show").select_option("bird")
    expect(page.get_by_text("49 clips")).to_be_visible()
    press(page, "Next")
    expect(page.locator(".tile")).to_have_count(1)
    last = page.locator(".tile a").get_attribute("href").partition("=")[2]
    page.request.post(f"{address}api/answers", data={"answers": [{"file": last, "label": "bell"}]})
    expect(page.locator(".tile")).to_have_count(48)

    page.get_by_role("link", name="Recordings").click()
    for number in range(460):
        shutil.copy(bird, folder / f"more-{number:03}.wav")
    expect(page.locator("#view")).to_contain_text("509 files")
    for first in range(49, 509, 48):
        press(page, "Next")
        expect(page.locator("#view")).to_contain_text(f"{first}–")
    expect(page.get_by_role("link", name="more-459.wav")).to_be_visible()


@pytest.mark.filterwarnings("ignore::fewsound.FewsoundWarning")
def test_a_drop_takes_what_it_can_and_says_what_became_of_the_rest(page, start, path, demo, tmp_path):
    folder, dropped = folder_of(tmp_path, demo / "recordings/bell-1.wav"), tmp_path / "dropped"
    for number in range(21):
        write_wav(dropped / "inner" / f"{number}.wav", tone(0.3, 500 + number))
    (dropped / "._0.wav").write_text("a Mac's leavings")
    (dropped / "notes.wav").write_text("not audio")
    (dropped / "cut.wav").write_bytes(write_wav(tmp_path / "whole.wav", tone(2)).read_bytes()[:30_000])
    shutil.copy(demo / "examples/bird/1.wav", dropped / "bird.wav")
    page.goto(f"{start(path, folder)}#class?label=bell")
    expect(page.locator("#progress")).to_have_text("1 file")
    held = []
    page.route("**/api/examples?", lambda route: held.append(route) if not held else route.continue_())
    with page.expect_request("**/api/examples?"):
        drop(page, [dropped, shutil.copy(folder / "bell-1.wav", tmp_path / "copy.wav")])
    report = page.locator("#uploads")
    expect(report).to_contain_text("Adding to bell: 0 of 25")
    held[0].continue_()
    expect(report).to_contain_text("Added 23 of 25 files to bell")
    notes = sorted(report.locator("li").all_inner_texts())
    assert [note.partition(":")[0] for note in notes] == ["bird.wav", "cut.wav", "notes.wav"]
    assert fewsound.load(path).counts.items() >= {"bell": 28, "bird": 5}.items()
    assert [(row["label"], row["by"]) for row in download(page, "Labels, CSV")] == [("bell", "person")]
    press(page, "Move 1 here")
    expect(report).to_contain_text("Moved 1 of 1 file")
    assert fewsound.load(path).counts.items() >= {"bell": 29, "bird": 4}.items()
    page.keyboard.press("z"), page.keyboard.press("z")
    expect(page.locator(".tile")).to_have_count(5)


def test_the_history_is_named_and_outlasts_a_reload_and_a_failure(page, start, demo, tmp_path):
    path = tmp_path / "new.fewsound"
    page.goto(start(path, encoder="builtin", kind="sounds"))
    add_class(page, "bell")
    page.locator("input[type=file]").set_input_files(demo / "examples/bell/1.wav")
    press(page, "Remove 1.wav")
    expect(page.locator("#classes")).to_have_text("bell0 examples")
    assert not path.exists()
    rename(page, "chime")
    assert page.url.endswith("label=chime")
    assert page.request.get(f"{start(path)}api/state").json()["classes"][0]["label"] == "chime"
    press(page, "Delete")
    expect(page.locator("#classes li")).to_have_count(0)

    page.reload()
    expect(page.locator("#undo")).to_contain_text("delete chime")
    page.route("**/api/undo?", lambda route: route.abort(), times=1)
    page.keyboard.press("z")
    expect(page.locator("#toast")).to_contain_text("does not answer")
    for undone in ("delete chime", "rename bell to chime", "remove an example of bell"):
        page.keyboard.press("z")
        expect(page.locator("#toast")).to_have_text(f"Undone: {undone}")
    expect(page.get_by_role("heading", name="bell")).to_be_visible()
    assert fewsound.load(path).counts == {"bell": 1}


def record(page):
    press(page, "Record")
    expect(page.locator("[data-seconds]:not([data-seconds='0'])")).to_be_visible()
    page.get_by_role("button", name="Stop recording").click()


def test_the_microphone_goes_off_and_a_take_outlasts_a_failed_save(page, start, path):
    page.add_init_script(NOTE_MICROPHONES)
    page.goto(f"{start(path)}#class?label=steam")
    page.get_by_role("button", name="Record").evaluate("button => { button.click(); button.click() }")
    expect(page.locator("body")).to_have_attribute("data-microphones", "1")
    page.route("**/api/examples?", lambda route: route.abort(), times=1)
    record(page)
    press(page, "Try again")
    expect(page.locator(".tile")).to_have_count(6)
    assert page.evaluate("tracks.map((track) => track.readyState)") == ["ended", "ended"]
    assert fewsound.load(path).examples[-1].seconds > 0.5


def test_the_kind_and_a_class_s_speed_can_be_changed_at_any_time(page, start, path):
    page.goto(f"{start(path)}#class?label=bird")
    page.get_by_label("Speed").select_option("2 × slower")
    expect(page.get_by_text("Heard at 2 × slower")).to_be_visible()
    page.get_by_label("Speed").select_option("Speed from the examples")
    expect(page.get_by_text("Heard at natural speed")).to_be_visible()
    page.get_by_label("Told apart by").select_option("the voice")
    expect(page.locator("#toast")).to_contain_text("rebuilt")
    assert fewsound.load(path).kind == "voices"
    page.get_by_label("Told apart by").select_option("a guess")
    expect(page.locator("#kind option:checked")).to_have_text("guess: sound")


def test_a_tab_that_is_playing_follows_another_and_keys_work_wherever_the_focus_is(page, start, path, night, tmp_path):
    address = start(path, folder_of(tmp_path, night / "night.wav"))
    page.goto(f"{address}#recordings")
    page.get_by_role("link", name="night.wav").click()
    press(page, "Zoom out")  # which now has the focus
    page.keyboard.press("Space")
    expect(page.locator(".playhead")).to_be_visible()
    other = page.context.new_page()
    other.goto(f"{address}#class?label=bird")
    rename(other, "wren")
    expect(page.locator(".event", has_text="wren").first).to_be_visible()
    expect(page.locator(".playhead")).to_be_visible()
    expect(page.locator("#undo")).to_contain_text("rename bird to wren")
    page.get_by_label("Speed").focus()
    page.keyboard.press("z")
    expect(other.get_by_role("heading", name="bird")).to_be_visible()


def test_detections_are_judged_by_the_page_and_lead_to_a_threshold(page, start, demo, tmp_path):
    path, rng = tmp_path / "birds.fewsound", np.random.default_rng(3)
    fewsound.enroll({"bird": demo / "examples/bird", "bell": demo / "examples/bell"}, "builtin", "sounds").save(path)
    for name, birds in (("marsh/03.05.24.wav", 26), ("ridge/04.05.24.wav", 3)):
        write_wav(tmp_path / "sites" / name, scene(["bird"] * birds, rng)[0])
    page.goto(f"{start(path, tmp_path / 'sites', time_pattern='%d.%m.%y')}#detections?label=bird")
    total = sum(event["label"] == "bird" for event in download(page, "Events, CSV"))
    expect(page.locator(".tile")).to_have_count(24)
    page.keyboard.press("n"), page.keyboard.press("y"), page.keyboard.press("1")
    expect(page.locator(".quality")).to_contain_text("3 judged, 1 right")
    page.keyboard.press("Enter")
    expect(page.locator(".quality")).to_contain_text("24 judged, 22 right")
    expect(page.locator(".tile[data-verdict=no]")).to_have_count(0)
    page.keyboard.press("z")
    expect(page.locator(".tile[data-verdict=no]")).to_have_count(2)
    expect(page.locator(".tile[data-verdict='']")).to_have_count(21)
    page.keyboard.press("r")
    press(page, "80%")
    expect(page.locator("#undo")).to_contain_text("set the threshold of bird")
    assert "bird" in fewsound.load(path).thresholds and len(fewsound.load(path).examples) == 10
    page.keyboard.press("z")

    page.get_by_role("link", name="Presence").click()
    page.get_by_label("Class", exact=True).select_option("bird")
    cell = page.get_by_title(re.compile("ridge, 2024-05-04: [1-9]"))
    count = int(cell.inner_text().split()[0])
    assert sum(int(text.split()[0]) for text in page.locator("td a").all_inner_texts()) == total - 2
    cell.click()
    expect(page.locator(".tile")).to_have_count(count)
    page.keyboard.press("m")
    expect(page.get_by_role("heading", name="More like this")).to_be_visible()
    expect(page.locator(".tile", has_text="03.05.24").first).to_be_visible()

    page.goto(page.url.partition("#")[0] + "#detections?label=bird&show=sample")
    press(page, "Learn from the verdicts")
    expect(page.locator("#undo")).to_contain_text("learn from the verdicts")
    assert fewsound.load(path).counts["bird"] > 5


@pytest.fixture
def proxy(tmp_path):
    """Ends TLS on loopback and, as proxies do by default, gives the server its own name as the host."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    pem = tmp_path / "proxy.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*making.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)

    class Forwarder(http.server.BaseHTTPRequestHandler):
        def forward(self):
            headers = dict(self.headers) | {"Host": server.upstream, "X-Forwarded-Proto": "https"}
            with closing(http.client.HTTPConnection(server.upstream)) as connection:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                connection.request(self.command, self.path, body, headers)
                reply = connection.getresponse()
                self.send_response_only(reply.status)
                for header in reply.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_POST = forward

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_behind_a_proxy_that_ends_tls_and_with_a_token(proxy, page, start, path, demo, tmp_path):
    proxy.upstream = start(path, folder_of(tmp_path, demo / "recordings/bell-1.wav"), token=TOKEN).split("/")[2]
    page.goto(f"https://127.0.0.1:{proxy.server_port}/?token=wrong")
    expect(page.get_by_role("heading", name="This page needs its token")).to_be_visible()
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Open")
    expect(page.locator(".review")).to_be_visible()
    assert page.url.startswith("https:") and TOKEN not in page.url and page.context.cookies()[0]["secure"]
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing left to review")).to_be_visible()
    assert [row["by"] for row in download(page, "Labels, CSV")] == ["person"]
    page.get_by_role("link", name="steam").click()
    record(page)
    expect(page.locator(".tile")).to_have_count(6)
