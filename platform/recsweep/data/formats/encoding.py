"""The text encoding of a file, and whether its bytes are ambiguous."""

import re
from typing import Any, NamedTuple

import chardet

HEAD_BYTES = 2**23
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
LEGACY = (
    *(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 1258, 874)),
    *("gb18030", "big5", "cp932", "euc-jp", "cp949", "koi8-r", "cp850", "cp852", "cp866"),
    *("iso8859-2", "iso8859-5", "iso8859-7", "mac-roman"),
)
MIN_CONFIDENCE_RATIO = 1.15
"""How far the best encoding must lead each other one that gives a different text."""
MIN_NON_ASCII_BYTES = 20
"""With fewer, the detector's lead means little."""
# Single accented letters that Windows' Western and Central European encodings share.
_COMMON_LATIN = "(?:[\0-\x7f]|[ÁÄÇÉÍÓÖÚÜßáâäçéëíîóôöúü](?![\x80-\xff]))++".encode("latin-1")
ENCODING_HINT = "--read encoding=NAME, such as gbk, cp1250, cp1251 or cp1252."


class Encoding(NamedTuple):
    name: str
    error: str = ""
    """Why text outside ASCII can't be trusted, if another encoding fits about as well."""


def detect_encoding(head: bytes, candidates: tuple[str, ...] = LEGACY) -> Encoding:
    """Return the encoding that fits best.

    Args:
        head: The start of the file.
        candidates: The encodings to consider besides Unicode.
    """
    arguments: Any = {"include_encodings": UNICODE + candidates, "compat_names": False}
    results = chardet.detect_all(head, ignore_threshold=True, max_bytes=HEAD_BYTES, **arguments)
    best = results[0]["encoding"]
    # chardet has no name for text that is padded with NULs.
    if best is None or best in UNICODE:
        return Encoding("utf-8" if best in (None, "ascii") else str(best))
    words = dict.fromkeys(word for word in re.split(rb'[\s,;|"\d]+', head) if not word.isascii())
    threshold = results[0]["confidence"] / MIN_CONFIDENCE_RATIO
    names = [str(r["encoding"]) for r in results if r["encoding"] and r["confidence"] >= threshold]
    # A few non-ASCII titles barely affect a whole file's confidence, so score them separately.
    decisive = b" ".join(word for word in words if not re.fullmatch(_COMMON_LATIN, word))
    if not decisive and ("cp1252" in names or len(b"".join(words)) < MIN_NON_ASCII_BYTES):
        return Encoding("cp1252")
    if sum(byte > 127 for byte in decisive) < MIN_NON_ASCII_BYTES:
        names += candidates[:2]
    elif best == "cp1252":
        arguments["include_encodings"] = [name for name in candidates if name.startswith("cp125")]
        names.append(chardet.detect(decisive, **arguments)["encoding"] or best)
    utf8 = b" ".join(words).decode(errors="replace")
    if len(re.findall("[^\0-\x7f\ufffd]", utf8)) >= utf8.count("\ufffd"):
        names.append("utf-8")  # It is UTF-8 in part, as when two exports were pasted together.
    texts: dict[str, str] = {}
    for name in sorted(names, key=lambda name: name != "cp1252"):
        texts.setdefault(head.decode(name, "replace"), name)
    if len(texts) == 1:
        return Encoding(next(iter(texts.values())))
    word = max(words, key=lambda word: len({word.decode(n, "replace") for n in texts.values()}))
    choices = " or ".join(
        f"--read encoding={name} for {word.decode(name, 'replace')[:30]!r}"
        for name in list(texts.values())[:4]
    )
    error = f"its text encoding is ambiguous. Say {choices}, or save it as UTF-8."
    return Encoding(next(iter(texts.values())), error)
