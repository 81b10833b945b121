"""Calls to the review page's server."""

import csv
import io
import json


def ids(client):
    return {file["name"]: file["id"] for file in client.get("/api/files").json()["items"]}


def answer(client, name, label, start=None, end=None, *, was=None, teach=True):
    given = {"file": ids(client)[name], "label": label, "start": start, "end": end, "was": was}
    return client.post("/api/answers", json={"answers": [given], "teach": teach})


def step(client, direction="undo"):
    return client.post(f"/api/{direction}", json={"id": client.get("/api/state").json()[direction]["id"]})


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def answered(client):
    """The labels that people gave, by the file's name."""
    rows = map(json.loads, client.get("/api/download/labels?format=jsonl").text.splitlines())
    return {row["path"].rpartition("/")[2]: row["label"] for row in rows if row["by"] == "person"}
