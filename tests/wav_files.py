"""WAV files put together chunk by chunk."""

import struct

import numpy as np


def chunk(name, content, order="<"):
    return name + struct.pack(f"{order}I", len(content)) + content + bytes(len(content) % 2)


def riff(*chunks, order="<"):
    return chunk(b"RIFF" if order == "<" else b"RIFX", b"WAVE" + b"".join(chunks), order)


def wav_format(bits, width=None, channels=1, coding=1, order="<", extensible=False):
    frame = channels * (width or bits // 8)
    fields = struct.pack(
        f"{order}HHIIHH", 0xFFFE if extensible else coding, channels, 16_000, 16_000 * frame, frame, bits
    )
    if extensible:
        fields += struct.pack(f"{order}HHIIHH", 22, bits, 0, coding, 0, 0x10) + bytes.fromhex("800000aa00389b71")
    return chunk(b"fmt ", fields, order)


def sixteen_bit(samples, before=b"", after=b""):
    data = np.rint(np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()
    return riff(wav_format(16), before, chunk(b"data", data), after)


def guano(**fields):
    return chunk(
        b"guan", "".join(f"{name}: {value}\n" for name, value in {"GUANO|Version": "1.0", **fields}.items()).encode()
    )


def audiomoth_comment(when, more=""):
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", f"Recorded at {when} by AudioMoth 24F319.{more}\0".encode()))


def broadcast(date, time, samples_since_midnight):
    return chunk(b"bext", (bytes(320) + date + time + struct.pack("<Q", samples_since_midnight)).ljust(602, b"\0"))
