"""Measures how many personal values screening finds, and how many harmless ones it changes."""

import argparse
import csv
import io
import json
import re
import subprocess
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from values import LOCALES, Values

HERE = Path(__file__).parent
MARK = re.compile(r"\[(?:(?:phone|email|card|iban|cpf|cnpj|ssn|resident_id|document)(?::…\d+)?#[\w-]{15,}|redacted:\w+)\]")
EXTENSION = re.compile(r"\s*(x|ext\.? ?)\d+$")
PHONES = {"international phone", "national phone", "local phone"}


@dataclass
class Sample:
    kind: str
    is_personal: bool
    value: str
    text: str

    def is_wrong(self, screened: str) -> bool:
        if not self.is_personal:
            return screened != self.text
        # Found means that no four letters or digits in a row are left of it, an extension apart.
        value = EXTENSION.sub("", self.value) if self.kind in PHONES else self.value
        rest = MARK.sub("|", screened)
        around = self.text.replace(self.value, "|")
        value, rest, around = (re.sub(r"[^\w|]", "", text) for text in (value, rest, around))
        parts = (value[at : at + 4] for at in range(len(value) - 3))
        return screened == self.text or any(rest.count(part) > around.count(part) for part in parts)


def screen(texts: list[str]) -> list[str]:
    command = ["cargo", "run", "--quiet", "--package", "sluice-screen", "--example", "screen"]
    lines = "".join(json.dumps(text) + "\n" for text in texts)
    run = subprocess.run(command, cwd=HERE, input=lines.encode(), stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in run.stdout.splitlines()]


def record(values: Values, language: str, field: str, value: str) -> str:
    """The value under its field name, in one of the forms that records take."""
    fake, pick = values.faker(language), values.random.choice
    row = {"name": fake.name(), field: value, "city": fake.city()}

    def table(delimiter: str) -> str:
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter).writerows([row.keys(), row.values()])
        return out.getvalue()

    forms = [
        lambda: json.dumps(row, ensure_ascii=pick([True, False]), indent=pick([None, 2])),
        lambda: json.dumps({"body": json.dumps([row])}),
        lambda: table(pick(",;\t")),
        lambda: "\n".join(f"| {' | '.join(cells)} |" for cells in (row, ["---"] * 3, row.values())),
        lambda: "\n".join(f"{key}: {cell}" for key, cell in row.items()),
        lambda: "2027-01-02T09:15:00Z INFO " + " ".join(f'{key}="{cell}"' for key, cell in row.items()),
        lambda: "".join(f"<{key}>{cell}</{key}>" for key, cell in row.items()),
        lambda: repr(row),
    ]
    return pick(forms)()


def samples(settings: dict, seed: int, count: int) -> list[Sample]:
    values = Values(seed)
    pick, made = values.random.choice, []
    for index in range(2 * count):
        language, is_personal = pick(list(LOCALES)), index % 2 == 0
        kind, generate = pick(list((values.personal(language) if is_personal else values.harmless()).items()))
        value, topic = generate(), "phone" if kind in PHONES else kind
        sentences = settings["sentences"][topic]
        # A national number is detected only where something says phone, so it never goes unlabelled.
        if kind not in ("national phone", "local phone") and values.random.random() < 0.2:
            text = pick(settings["unlabelled"]).replace("{}", value)
        elif values.random.random() < 0.5:
            text = pick(sentences).replace("{}", value)
        else:
            text = record(values, language, pick(settings["fields"][topic]), value)
        made.append(Sample(kind, is_personal, value, text))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", type=Path, help="sentences and field names, such as tuning.toml")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=5000, help="personal values, and as many harmless")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    options = parser.parse_args()

    made = samples(tomllib.loads(options.settings.read_text("utf-8")), options.seed, options.count)
    totals, mistakes = Counter(), Counter()
    for sample, screened in zip(made, screen([sample.text for sample in made]), strict=True):
        keys = [(sample.is_personal, sample.kind), (sample.is_personal, "all")]
        totals.update(keys)
        if sample.is_wrong(screened):
            mistakes.update(keys)
            if options.show:
                print(f"{sample.kind}: {sample.text!r} -> {MARK.sub('[…]', screened)!r}")
    for key, total in sorted(totals.items()):
        is_personal, kind = key
        verb, count = ("found", total - mistakes[key]) if is_personal else ("changed", mistakes[key])
        print(f"{kind:20} {verb:8}{count:5} of {total:5}  {count / total:7.2%}")


if __name__ == "__main__":
    main()
