//! The keyed hash chain.

use serde_json::{Value, json};
use sluice_core::audit::{Head, Row};
use sluice_core::keyring::Keyring;

use crate::fixture::{SECRET, START};

const OTHER_SECRET: &str = "another signing secret for these tests";

/// Rows as the database would give them back.
fn extend(head: &mut Head, keyring: &Keyring, count: usize) -> Vec<Row> {
    let row =
        Row { at: START, tool: "查询 \"a\"\n".into(), labels: [("a".into(), "b".into())].into(), ..Row::default() };
    (0..count).map(|_| serde_json::from_str(&head.append(keyring, &mut row.clone())).unwrap()).collect()
}

/// How many rows verify before the first that does not.
fn verified(keyring: &Keyring, rows: &[Row]) -> usize {
    let mut head = Head::default();
    rows.iter().take_while(|row| head.follow(keyring, Row::clone(row))).count()
}

#[test]
fn a_change_to_any_field_breaks_the_chain_at_that_row() {
    let keyring = Keyring::new(SECRET, []);
    let rows = extend(&mut Head::default(), &keyring, 3);
    assert_eq!(verified(&keyring, &rows), 3);
    let others = [json!("x"), json!(9), json!(["x"]), json!({}), json!("ok"), json!("update"), json!("2027-02-01")];
    for field in json!(rows[1]).as_object().unwrap().keys() {
        let edit = |value: &Value| {
            let mut row = json!(rows[1]);
            row[field] = value.clone();
            serde_json::from_value::<Row>(row).ok()
        };
        let edited = others.iter().find_map(edit).unwrap();
        assert_eq!(verified(&keyring, &[rows[0].clone(), edited, rows[2].clone()]), 1, "{field}");
    }
}

#[test]
fn a_removed_repeated_or_moved_row_breaks_the_chain_there_though_the_rows_are_renumbered() {
    let keyring = Keyring::new(SECRET, []);
    let (chain, mut rng) = (extend(&mut Head::default(), &keyring, 12), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        let (mut rows, at) = (chain.clone(), rng.usize(..11));
        match rng.u8(..3) {
            0 => drop(rows.remove(at)),
            1 => rows.insert(at, chain[rng.usize(at + 1..12)].clone()),
            _ => rows.swap(at, rng.usize(at + 1..12)),
        }
        if rng.bool() {
            rows.iter_mut().zip(1..).for_each(|(row, seq)| row.seq = seq);
        }
        assert_eq!(verified(&keyring, &rows), at);
    }
}

#[test]
fn a_chain_verifies_across_a_rotation_only_while_the_old_secret_is_known() {
    let (rotated, mut head) = (Keyring::new(OTHER_SECRET, [SECRET]), Head::default());
    let rows = [extend(&mut head, &Keyring::new(SECRET, []), 2), extend(&mut head, &rotated, 2)].concat();
    assert_eq!(verified(&rotated, &rows), 4);
    assert_eq!(verified(&Keyring::new(SECRET, []), &rows), 2);
    assert_eq!(verified(&Keyring::new(OTHER_SECRET, []), &rows), 0);
}
