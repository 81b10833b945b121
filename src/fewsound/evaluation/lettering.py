"""Users' names, as text that Matplotlib can draw."""


def drawable(name: str, longest: int = 24) -> str:
    """Short, on one line, never read as mathematics, and without bytes that are not text."""
    text = "".join(letter if letter.isprintable() else " " if letter.isspace() else "\ufffd" for letter in name)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")
