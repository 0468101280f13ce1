//! What is found and what is left alone. In a case, `⟦kind value⟧` is a value that must be masked.

use regex::Regex;

use crate::call::{Gateway, kinds};

/// Each case must come out with exactly its values masked, and must then be restored exactly.
#[track_caller]
pub fn check_with(gateway: &Gateway, cases: &[&str]) {
    let planted = Regex::new("⟦([a-z_]+) ([^⟧]*)⟧").unwrap();
    let number = Regex::new("⟦([a-z_]+)=([^⟧]*)⟧").unwrap();
    let mut failures = Vec::new();
    for case in cases {
        let text = number.replace_all(&planted.replace_all(case, "$2"), "$2").into_owned();
        let expected = number.replace_all(&planted.replace_all(case, "[$1]"), "\"[$1]\"").into_owned();
        let screened = gateway.text(&text);
        if kinds(&screened) != expected || gateway.write(&screened).as_ref() != Ok(&text) {
            failures.push(format!("{case}\n  became {}", kinds(&screened)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[track_caller]
fn check(cases: &[&str]) {
    check_with(&Gateway::default(), cases);
}

#[test]
fn a_field_name_in_any_language_marks_a_phone() {
    check(&[
        r#"{"phone": ⟦phone=5511955500142⟧}"#,
        r#"{"telefone": "⟦phone 11955500142⟧"}"#,
        r#"{"手机": "⟦phone 13855550142⟧"}"#,
        r#"{"\u624b\u673a\u53f7": "⟦phone 13855550142⟧"}"#,
        r#"{"teléfono_móvil": "⟦phone 612555014⟧", "customerPhoneNumber": "⟦phone 4155550142⟧"}"#,
        r#"{"phones": ["⟦phone 4155550142⟧", {"number": "⟦phone 4155550143⟧"}]}"#,
        r#"[{"type": "phone", "value": "⟦phone 4155550142⟧"}, {"value": "⟦phone 4155550143⟧", "type": "fax"}]"#,
        r#"{"from": "⟦phone 14155550142⟧", "wa_id": "⟦phone 447700900123⟧"}"#,
        r#"{"phone_number_id": "106540352242922", "phone_verified_at": 1798884000, "phone": null}"#,
    ]);
}

#[test]
fn phones_are_found_in_their_usual_spellings() {
    check(&[
        "⟦phone (415)555-0142⟧",
        "⟦phone +44 20 7946 0018⟧",
        "⟦phone +55 (11) 95550-0142⟧",
        "请联系⟦phone 13855550142⟧谢谢",
        "⟦phone １３８５５５５０１４２⟧",
        "⟦phone ＋８６ １３８ ５５５５ ０１４２⟧",
        "Try ⟦phone +44 (0)20 7946 0018⟧, ⟦phone (+55) 11 95550-0142⟧ or ⟦phone 0044 20 7946 0019⟧.",
        "Ana (⟦phone 415-555-0142⟧) 3 times, then ⟦phone +1 415 555 0143⟧ 2 times",
        "⟦phone +14155550142⟧ ⟦phone +14155550143⟧",
        "⟦phone 415.555.0142⟧x204",
        "https://example.com/send?to=⟦phone %2B14155550142⟧&x=1 https://wa.me/⟦phone 447700900123⟧",
    ]);
}

#[test]
fn a_national_number_needs_words_that_say_phone() {
    check(&[
        "Call me at ⟦phone 4155550142⟧ tomorrow",
        "Meu celular é ⟦phone 11955500142⟧.",
        "Llámame al ⟦phone 612 555 014⟧",
        "Phones: ⟦phone 4155550142⟧, ⟦phone 4155550143⟧ or ⟦phone 4155550144⟧",
        "⟦phone 4155550142⟧ is my cell",
        "Tel.⟦phone 4155550142⟧ tel⟦phone 4155550143⟧",
        "level=info order=4820055501 phone=⟦phone 4155550142⟧ took=1234567",
        "phones:\n  - ⟦phone 4155550142⟧\n  - ⟦phone 4155550143⟧\norder: 4820055501",
        "phones:\n  - type: home\n    number: ⟦phone 4155550142⟧\norder:\n  number: 4820055501",
        "Please text ⟦phone 21 234 5678⟧, or send a message to ⟦phone 4155550142⟧",
        "message 4820055501 was delivered",
        "Regards,\nOffice: ⟦phone 70 12 34 56⟧",
        "Contact 4820055501 was merged. I phoned about widget 4820055502",
        "call_sid=4820055501 id_chamada=4820055502",
        "Your phone cost 599 107 206,86",
        "The phone for this order is ⟦phone 4155550142⟧, and the phone order is 4820055501",
        "We shipped 4155550142 today",
        "Call me about order 4820055501",
        "订单号13855550142已发货",
    ]);
}

#[test]
fn a_distinctive_national_form_or_an_extension_needs_no_label() {
    check(&[
        "⟦phone 123-456-7890⟧, ⟦phone 415 555 0142⟧, ⟦phone 8 800 555 01 42⟧, ⟦phone 02-555 0142⟧, ⟦phone +1234567890⟧",
        "Noted ⟦phone 4155550142⟧x204 and ⟦phone 4155550143⟧ ext. 12",
        "GET /people/⟦phone 415-555-0142⟧/notes",
        "Boston 02134-1234, 1920x1080, order 415 555 0142",
        "Your number is INV/2027/60194. We called on 30/06/2007 04:45",
    ]);
}

#[test]
fn a_label_reaches_over_the_words_that_qualify_it() {
    check(&[
        "The phone number of the guest who made the booking is ⟦phone 4155550142⟧",
        "Telefone do responsável pelo pedido: ⟦phone 1155550142⟧",
        "Phone on record: ⟦phone 4155550142⟧",
        "Phone number updated: ⟦phone 4155550142⟧",
        "Text me: ⟦phone 4155550142⟧",
        "📞 ⟦phone 55550142⟧",
        r#"{"phone_with_country_code": "⟦phone 14155550142⟧", "text": "4820055501"}"#,
        "The phone of the guest came with order number 4820055501",
        "Sales reached 48200555 in May",
    ]);
}

#[test]
fn groups_of_digits_are_judged_together() {
    check(&[
        "Tracking number: 5673 9178 7988",
        "Your order number is 9400 1867 5537 8970 8790 91",
        "Running on 4921 8019 2252 now",
        "2027-01-02 10:00:00 ⟦card 4111 1111 1111 1111⟧ declined",
    ]);
}

#[test]
fn check_digits_outweigh_only_a_vague_label() {
    check(&[
        r#"{"person_id": "⟦cpf 52998224725⟧", "supplierId": "⟦cnpj 11444777000161⟧"}"#,
        r#"{"id": 52998224725, "order_id": 11144477735, "page_id": "4111111111111111"}"#,
        "Customer record: ⟦card 4111111111111111⟧",
        "Error: ⟦ssn 078 05 1120⟧ not found",
        "Paid into ⟦iban GB60TSBB9653146982143⟧ and ⟦iban CO92 LWXT 2345 5139 0578 1⟧",
        "Shipment CO92LWXT2345513905781",
    ]);
}

#[test]
fn an_address_in_any_script_is_masked_without_the_words_around_it() {
    check(&[
        "⟦email יעל.עובד@example.com⟧, ⟦email ریحانه@example.com⟧، ⟦email अजय.शर्मा@example.com⟧",
        "邮箱：⟦email 用户@例子.测试⟧谢谢",
        "ติดต่อ⟦email ana@example.com⟧ครับ",
        "谢谢@张三，明天见",
    ]);
}

#[test]
fn a_column_heading_labels_its_cells() {
    check(&[
        "\u{feff}name,order_id,phone\r\n\"Lima, Ana\",4820055501,⟦phone 4155550142⟧\r\nBo,4820055502,⟦phone 4155550143⟧\r\n",
        "nome\ttelefone\tpedido\nAna\t⟦phone 11955500142⟧\t11955500143",
        "| 姓名 | 电话 | 订单 |\n|---|---|---|\n| 安 | ⟦phone 55550142⟧ | 13855550142 |",
        "note;phone\n\"two\nlines\";⟦phone 4155550142⟧\nx;⟦phone 4155550143⟧",
        "NAME    PHONE         ORDER\nAna Li  ⟦phone 4155550142⟧    4820055501",
        "id,order_notes,phone\n1,call ⟦phone 4155550142⟧,⟦phone 4155550143⟧,extra",
        "phone\n⟦phone 4155550142⟧\n⟦phone 4155550143⟧\n",
        r#"{"columns": ["id", "phone"], "rows": [[4820055501, "⟦phone 4155550142⟧"]]}"#,
        r#"[["id", "phone"], [4820055501, "⟦phone 4155550142⟧"]]"#,
    ]);
}

#[test]
fn documents_cards_and_accounts_are_found_by_their_check_digits() {
    check(&[
        "⟦cpf 529.982.247-25⟧ e ⟦cpf 11144477735⟧",
        "⟦cnpj 11.222.333/0001-81⟧, ⟦cnpj 11444777000161⟧, ⟦cnpj 12.ABC.345/01DE-35⟧",
        "⟦ssn 078-05-1120⟧ and SSN ⟦ssn 219099999⟧",
        "持证人⟦resident_id 11010519491231002X⟧已登记",
        "⟦card 4111 1111 1111 1111⟧ 12/29, ⟦card 5555555555554444⟧, ⟦card 3782-822463-10005⟧",
        "⟦iban GB82 WEST 1234 5698 7654 32⟧ and ⟦iban DE89370400440532013000⟧.",
        "passport: ⟦document X1234567⟧, DNI ⟦document 12345678Z⟧",
        "holder_id: ⟦ssn 078-05-1120⟧, part_id: 219-09-9999",
        "tokenize request number=⟦card 4111111111111111⟧",
        "4111 1111 1111 1112 and GB82WEST12345698765433",
        r#"{"order_id": "4111111111111111", "tracking": "52998224725"}"#,
    ]);
}

#[test]
fn addresses_are_found_however_they_are_spelled() {
    check(&[
        "Write to <⟦email ana.lima+x@mail.example.com⟧>.",
        r#"{"to": "⟦email ana\u0040example.com⟧"}"#,
        "https://example.com/?e=⟦email ana%2Bx%40example.com⟧&u=a%20⟦email bo%40example.com⟧",
        "邮箱是⟦email ana@example.cn⟧谢谢",
        "'⟦email o'brien@example.com⟧', ⟦email joão@example.com.br⟧",
        r#"{"⟦email ana@example.com⟧": 1, "email": "⟦email root@localhost⟧"}"#,
        r#"print("hi\n⟦email ana@example.com⟧")"#,
    ]);
}

#[test]
fn a_zero_width_character_does_not_hide_a_value() {
    check(&[
        "⟦phone +1 415 55\u{200b}5 0142⟧",
        "⟦card 41111111\u{200b}11111111⟧",
        "⟦email a\u{200b}na@exam\u{200d}ple.com⟧",
    ]);
}

#[test]
fn ids_dates_amounts_and_versions_are_left_alone() {
    check(&[
        "build-us-20270102-07",
        "Sat 02 09:15:00 UTC 2027",
        "created_at 1798884000",
        r#"{"order_id": 4820055501}"#,
        "1.24.3.100",
        "8ac7b24e0155501429d1f3c4b5a6978812345678",
        "550e8400-e29b-41d4-a716-446655440000",
        "R$ 1.234.567,89",
        "git@example.com:team/repo.git",
        "react@19.2.0 @scope/name@1.0.0-beta.next actions/checkout@v4",
        "logo@2x.png",
        "Mobile app 121.0.4427.03, API calls: 12345678",
        "alloc_cell(100000); const TX_RING: u32 = 2147483648; this@Outer.name",
        "30 4E 06 09 60 86 48 01 65 03 04",
        "* Add `vnd.sms`\n\n1.12.0 / 2015-06-05",
        "2027-01-02T09:15:00.123456+03:00 02/01/2027 09:15 1.0.0+20270102091500",
        "Called on 2027-01-02 from 192.168.100.200; call lasted 12345678 ms",
        "+48.856614, +2.3522219; up +1 234 567 890 USD; ISBN 0-306-40615-2",
        "2021 2022 2023 2024 0.4111111111111111 9007199254740993",
    ]);
}

#[test]
fn emoji_persian_and_hebrew_stay_readable() {
    check(&["👩‍👩‍👧 ❤️ 🏴󠁧󠁢󠁳󠁣󠁴󠁿", "می‌خواهم", "\u{200f}שלום, עולם\u{200e}!", "葛\u{e0100}城"]);
}

#[test]
fn a_policy_adds_fields_and_patterns() {
    let table = r#"{"fields": {"phone": ["linha"], "badge": ["badge_no"]}, "patterns": {"badge": "EMP-\\d{6}"}}"#;
    let gateway = Gateway { detectors: serde_json::from_str(table).unwrap(), ..Gateway::default() };
    gateway.detectors.check().unwrap();
    check_with(
        &gateway,
        &[
            r#"{"linha": ⟦phone=55500142⟧, "badgeNo": "⟦badge blue seven⟧", "note": "has ⟦badge blue seven⟧"}"#,
            "Badge no: ⟦badge A7⟧, see ⟦badge EMP-004211⟧ and EMP-42",
            "name,badge_no\nAna,⟦badge A7⟧\n",
        ],
    );
}

#[test]
fn a_faulty_detector_is_named_when_it_is_checked() {
    let fault =
        |table: &str| serde_json::from_str::<sluice_screen::Detectors>(table).map_err(|e| e.to_string())?.check();
    assert!(fault(r#"{"patterns": {"badge": "("}}"#).unwrap_err().contains("`badge` does not compile"));
    assert!(fault(r#"{"patterns": {"badge": "x*"}}"#).unwrap_err().contains("empty text"));
    assert!(fault(r#"{"fields": {"My Badge": ["b"]}}"#).unwrap_err().contains("`My Badge`"));
    assert!(fault(r#"{"field": {}}"#).unwrap_err().contains("unknown field"));
}
