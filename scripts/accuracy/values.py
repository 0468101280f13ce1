"""Values to plant. Personal ones come from Faker and libphonenumber, so their formats are not ours."""

import random
from collections.abc import Callable

import phonenumbers
from faker import Faker
from phonenumbers import PhoneNumberFormat, PhoneNumberType

Generators = dict[str, Callable[[], str]]

LOCALES = {
    "en": ["en_US", "en_GB", "en_IN", "en_AU", "de_DE", "fr_FR"],
    "pt": ["pt_BR", "pt_BR", "pt_PT"],
    "es": ["es_ES", "es_MX", "es_CO", "es_AR"],
    "zh": ["zh_CN", "zh_CN", "zh_TW"],
}
IBAN_LOCALES = ["de_DE", "en_GB", "es_ES", "fr_FR", "it_IT", "nl_NL", "pl_PL", "pt_PT"]


class Values:
    def __init__(self, seed: int):
        Faker.seed(seed)
        self.random = random.Random(seed)
        names = {*IBAN_LOCALES, *(name for group in LOCALES.values() for name in group)}
        self.fakers = {name: Faker(name) for name in sorted(names)}
        examples = (
            phonenumbers.example_number_for_type(region, kind)
            for region in sorted(phonenumbers.SUPPORTED_REGIONS)
            for kind in (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE)
        )
        self.examples = [number for number in examples if number]

    def faker(self, language: str) -> Faker:
        return self.fakers[self.random.choice(LOCALES[language])]

    def personal(self, language: str) -> Generators:
        brazil, pick = self.fakers["pt_BR"], self.random.choice
        international = [PhoneNumberFormat.E164, PhoneNumberFormat.INTERNATIONAL]
        return {
            "international phone": lambda: self.example(pick(international)),
            "national phone": lambda: self.example(PhoneNumberFormat.NATIONAL),
            "local phone": lambda: self.faker(language).phone_number(),
            "email": lambda: self.email(self.faker(language)),
            "cpf": lambda: pick([brazil.cpf, brazil.ssn])(),
            "cnpj": lambda: pick([brazil.cnpj, brazil.company_id])(),
            "ssn": self.fakers["en_US"].ssn,
            "resident id": self.fakers["zh_CN"].ssn,
            "card": lambda: self.grouped(self.fakers["en_US"].credit_card_number(), " -"),
            "iban": lambda: self.grouped(self.fakers[pick(IBAN_LOCALES)].iban(), " "),
        }

    def harmless(self) -> Generators:
        fake, pick, between = self.fakers["en_US"], self.random.choice, self.random.randint
        dates = ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%Y%m%d", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%c"]
        ids = ["%#######", "%#########", "%##########", "%###############", "ORD-########"]
        ids += ["###-#######-#######", "%###-####-####", "INV/2027/#####", "%#################"]
        ids += ["%### #### ####", "1Z###AA1##########", "9400 1### #### #### #### ##", "SF#############"]

        def seconds() -> int:
            return between(1_400_000_000, 1_900_000_000)

        def endpoint() -> str:
            return f"{fake.ipv4()}:{fake.port_number()}"

        def amount() -> str:
            text = f"{between(100, 10**11) / 100:,.2f}"
            swapped = text.translate(str.maketrans(",.", ".,"))
            return pick([f"${text}", f"R$ {swapped}", text.replace(",", ""), swapped.replace(".", " ")])

        return {
            "id": lambda: fake.numerify(pick(ids)),
            "date": lambda: fake.date_time_between_dates(1_000_000_000, 1_900_000_000).strftime(pick(dates)),
            "timestamp": lambda: str(seconds()) + fake.numerify(pick(["", "###", "######", "#########", ".###"])),
            "amount": amount,
            "version": lambda: fake.numerify(pick(["%.#.##", "v%.##.#.###", "1%#.0.####.##", "pkg@%.#.#"])),
            "hash": lambda: pick([fake.sha1(), fake.sha256(), fake.md5(), fake.uuid4(), fake.sha1()[:8]]),
            "address": lambda: pick([fake.ipv4, fake.ipv6, fake.mac_address, endpoint])(),
            "barcode": lambda: pick([fake.ean13, fake.ean8, fake.isbn13, fake.isbn10])(),
            "position": lambda: f"{fake.latitude()}, {fake.longitude()}",
        }

    def email(self, fake: Faker) -> str:
        """One in ten keeps the accents or the script of its owner's name."""
        if self.random.random() < 0.9:
            return fake.email(safe=False)
        return f"{fake.first_name().split()[0]}@{fake.free_email_domain()}"

    def example(self, style: int) -> str:
        return phonenumbers.format_number(self.random.choice(self.examples), style)

    def grouped(self, value: str, separators: str) -> str:
        """The value as it is, or half the time in groups of four."""
        separator = self.random.choice(["", self.random.choice(separators)])
        return separator.join(value[at : at + 4] for at in range(0, len(value), 4))
