"""Undoes what issue trackers, chat clients and terminals do to a paste."""

import html
import re

from torchmatrix._protocol.text import printable

# The labels of collect_env, vLLM's variant and xformers.info. A flattened paste is cut into lines before each one.
_LABELS = re.compile(
    r"(?<![\w.])(?=(?:PyTorch version|Is debug build|(?:CUDA|ROCM|ROCm SDK|HIP|XPU) used to build PyTorch|OS"
    r"|(?:GCC|Clang|CMake|Libc|Python|Nvidia driver|cuDNN|Intel GPU driver) version|Python platform|Is \w+ available"
    r"|(?:CUDA|HIP|MIOpen) runtime version|CUDA_MODULE_LOADING set to|GPU models and configuration|GPU \d{1,3}|CPU"
    r"|Intel GPU models \w+|Versions of relevant libraries"
    r"|(?:pytorch|gpu|build|source|memory_efficient_attention)\.[\w.@-]{1,60}|dcgm_profiler) {0,40}:"
    r"|\[(?:pip3?|conda)\])",
    re.IGNORECASE,
)
_TABLE_HEADING = re.compile(r"\b(Package {1,80}Version|Name {1,80}Version {1,80}Build)\b", re.IGNORECASE)
_PIN = re.compile(r"(?<=\s)(?=[A-Za-z][\w.-]{0,99}(?:==\d| @ ))")
_ROW = re.compile(r"(?<=\s)(?=[A-Za-z_][\w.-]{0,99} {1,80}\d+(?:\.\d\S{0,80})?(?:\s|$))")
_DOTTED_ROW = re.compile(r"(?<=\s)(?=[A-Za-z_][\w.-]{0,99} {1,80}\d+\.\d)")
_MARGIN = re.compile(r"^(?:[\s>]|[-*+] |\d{4}-\d\d-\d\dT[\d:.]+Z )+")


def _unflatten(line: str) -> list[str]:
    line = _LABELS.sub("\n", re.sub(r"\s>(?=\s|$)", "\n", line))
    pieces = []
    for piece in line.split("\n"):
        if heading := _TABLE_HEADING.search(piece):
            # In conda's table, a build of `0` after a name would pass for a version.
            rows = (_DOTTED_ROW if "build" in heading[0].lower() else _ROW).split(piece[heading.end() :])
            pieces += [piece[: heading.start()], heading[0], *rows]
        else:
            pieces += _PIN.split(piece) if piece.count("==") >= 3 and "install" not in piece.split()[:4] else [piece]
    return pieces


def lines(text: str) -> list[str]:
    if text.count("\\n") > text.count("\n"):  # copied out of JSON
        text = text.replace("\\r", "").replace("\\n", "\n")
    text = re.sub(r"<br ?/?>|</?(?:details|summary|pre|code|p)>|```\w{0,12}(?=\s)|`", "\n", html.unescape(text) + "\n")
    text = re.sub(r"\\([\[\]_*+#.-])", r"\1", re.sub("[\u200b\ufeff]", "", text))
    text = printable(re.sub(r"[^\S\n]", " ", text).replace("**", ""))
    pieces = (piece for line in text.split("\n") for piece in _unflatten(line))
    return [clean for piece in pieces if (clean := _MARGIN.sub("", piece).strip())]
