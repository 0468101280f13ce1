//! Which rows go into an archive object, and what its checkpoint vouches for.
#![cfg(test)]

use serde_json::{Value, json};
use sluice_core::archive::{Checkpoint, Segment};
use sluice_core::audit::{Head, Row};
use sluice_core::json::Object;
use sluice_core::keyring::Keyring;
use sluice_core::policy::Archiving;
use sluice_core::time::{Span, Timestamp};

const NOW: Timestamp = Timestamp(1_800_000_000_000);

fn keyring() -> Keyring {
    Keyring::new("secret", [])
}

fn chain(times: &[u64]) -> Vec<Object> {
    let mut head = Head::default();
    let row =
        |at: &u64| head.append(&keyring(), &mut Row { key_id: "key".into(), at: Timestamp(*at), ..Row::default() });
    times.iter().map(row).map(|text| serde_json::from_str(&text).unwrap()).collect()
}

fn cut(key_id: &str, start: &Head, rows: &[Object]) -> Option<Segment> {
    Segment::cut(&keyring(), key_id, start, rows, Timestamp(10), NOW)
}

#[test]
fn a_segment_ends_at_the_first_row_that_is_young_or_unsound() {
    let last = |rows: &[Object]| cut("key", &Head::default(), rows).map(|segment| segment.checkpoint.seq);
    assert_eq!(last(&chain(&[1, 2, 10, 3])), Some(2));
    assert_eq!(last(&chain(&[10, 1])), None);
    let mut rows = chain(&[1, 2, 3]);
    assert!(cut("another", &Head::default(), &rows).is_none());
    assert_eq!(last(&rows[1..]), None);
    rows[1]["tool"] = json!("edited");
    assert_eq!(last(&rows), Some(1));
}

#[test]
fn the_next_segment_follows_from_the_checkpoint_alone() {
    let rows = chain(&[1, 2, 3]);
    let first = cut("key", &Head::default(), &rows[..1]).unwrap();
    let Segment { checkpoint, text } = cut("key", &first.checkpoint.head(), &rows[1..]).unwrap();
    assert_eq!((checkpoint.first_seq, checkpoint.seq), (2, 3));
    assert_eq!(checkpoint.rows(text.as_bytes()).unwrap(), &rows[1..]);
    assert_eq!(checkpoint.rows(first.text.as_bytes()), None);
}

#[test]
fn a_checkpoints_signature_covers_every_field() {
    let checkpoint = cut("key", &Head::default(), &chain(&[1])).unwrap().checkpoint;
    assert!(checkpoint.is_genuine(&Keyring::new("next", ["secret"])));
    assert!(!checkpoint.is_genuine(&Keyring::new("next", [])));
    for (name, value) in json!(checkpoint).as_object().unwrap() {
        let mut edited = json!(checkpoint);
        edited[name] = if matches!(value, Value::Number(_)) { json!(7) } else { json!("2027-01-01T00:00:00.000Z") };
        assert!(!serde_json::from_value::<Checkpoint>(edited).unwrap().is_genuine(&keyring()), "{name}");
    }
}

#[test]
fn rows_are_kept_ninety_days_or_in_a_crowded_database_an_hour() {
    for now in (0..3000).map(|minutes| NOW + Span::MINUTE.times(minutes)) {
        let kept = |bytes| now - Archiving::default().cutoff(bytes, now);
        assert!((Span::DAY.times(90)..Span::DAY.times(91)).contains(&kept(399_999_999)));
        assert!((Span::HOUR..Span::MINUTE.times(75)).contains(&kept(400_000_000)));
    }
}
