"""Screens real files and counts the marks by kind. With --show, prints each with its line."""

import argparse
from collections import Counter
from pathlib import Path

from measure import MARK, screen

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--show", action="store_true")
options = parser.parse_args()

texts = [file.read_text("utf-8", errors="replace") for file in options.files]
kinds = Counter()
for file, text, screened in zip(options.files, texts, screen(texts), strict=True):
    before = text.split("\n")
    for number, line in enumerate(screened.split("\n")):
        for mark in MARK.finditer(line):
            kind = mark[0][1:-1].split("#")[0].split(":")[0]
            kinds[kind] += 1
            if options.show:
                print(f"{kind}\t{file}:{number + 1}\t{before[number][max(mark.start() - 60, 0):][:160]}")
print(f"{len(texts)} files, {sum(map(len, texts)):,} characters, marks: {dict(kinds)}")
