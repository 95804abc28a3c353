use airlock_audit::{Broken, Flaw, Head, Line, Record};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{export, few_cases, signing_key, verify};

fn broken(record: u64, flaw: Flaw) -> Broken {
    Broken { record, flaw }
}

const EDITS: [fn(&mut Record); 10] = [
    |record| record.seq += 1,
    |record| record.at.push('0'),
    |record| record.event.writer.push('x'),
    |record| record.event.who.push('x'),
    |record| record.event.what.push('x'),
    |record| record.event.outcome.push('x'),
    |record| record.event.task = Some(String::new()),
    |record| record.event.run = Some(0),
    |record| record.details[0] ^= 1,
    |record| record.hash = Head::origin().hash,
];

fn log() -> impl Strategy<Value = Vec<Line>> {
    let batches = prop::collection::vec(1..5u64, 1..5);
    (any::<String>(), batches)
        .prop_map(|(who, batches)| export(&Head::origin(), &signing_key(), &who, &batches).0)
}

/// The place and the number of one record.
fn pick(lines: &[Line], which: Index) -> (usize, u64) {
    let records = lines.iter().enumerate().filter_map(|(place, line)| match line {
        Line::Record(record) => Some((place, record.seq)),
        _ => None,
    });
    *which.get(&records.collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(few_cases())]

    #[test]
    fn an_untouched_export_verifies_as_text(lines in log()) {
        let read: Vec<_> = lines.iter().map(|line| Line::parse(&line.to_bytes()).unwrap().unwrap()).collect();
        let records = lines.iter().filter(|line| matches!(line, Line::Record(_))).count();
        prop_assert_eq!(verify(&read, &[], &[]).unwrap().count(), records as u64);
    }

    #[test]
    fn an_edit_of_any_field_names_its_record(lines in log(), which: Index) {
        let (place, seq) = pick(&lines, which);
        for edit in EDITS {
            let mut lines = lines.clone();
            let Line::Record(record) = &mut lines[place] else { unreachable!() };
            edit(record);
            prop_assert_eq!(verify(&lines, &[], &[]).unwrap_err().record, seq);
        }
    }

    #[test]
    fn a_removal_names_the_missing_record(mut lines in log(), which: Index) {
        let (place, seq) = pick(&lines, which);
        lines.remove(place);
        prop_assert_eq!(verify(&lines, &[], &[]).unwrap_err().record, seq);
    }

    #[test]
    fn a_swap_names_the_earlier_record(mut lines in log(), one: Index, other: Index) {
        let (one, other) = (pick(&lines, one), pick(&lines, other));
        prop_assume!(one != other);
        lines.swap(one.0, other.0);
        prop_assert_eq!(verify(&lines, &[], &[]).unwrap_err().record, one.1.min(other.1));
    }

    #[test]
    fn no_record_or_seal_can_be_removed_or_repeated(lines in log(), which: Index, to: Index) {
        let place = 1 + which.index(lines.len() - 1);
        let (mut shorter, mut longer) = (lines.clone(), lines.clone());
        shorter.remove(place);
        longer.insert(to.index(lines.len() + 1), lines[place].clone());
        prop_assert!(verify(&shorter, &[], &[]).is_err());
        prop_assert!(verify(&longer, &[], &[]).is_err());
    }

    #[test]
    fn no_change_of_one_bit_goes_unseen(lines in log(), which: Index, byte: Index, bit in 0..8u8) {
        let (mut changed, place) = (lines.clone(), which.index(lines.len()));
        let mut bytes = lines[place].to_bytes();
        *byte.get_mut(&mut bytes) ^= 1 << bit;
        if let Ok(Some(line)) = Line::parse(&bytes) {
            changed[place] = line;
            prop_assert!(changed == lines || verify(&changed, &[], &[]).is_err());
        }
    }
}

#[test]
fn fresh_hashes_do_not_match_the_old_seal() {
    let key = signing_key();
    let (first, head) = export(&Head::origin(), &key, "ada", &[2]);
    let (genuine, _) = export(&head, &key, "ada", &[3]);
    let (mut forged, forged_head) = export(&head, &signing_key(), "eve", &[3]);
    let Some(Line::Seal(mut seal)) = genuine.last().cloned() else { unreachable!() };
    for claimed in [seal.head.clone(), forged_head] {
        seal.head = claimed;
        forged[4] = Line::Seal(seal.clone());
        let whole = [&first[..], &forged[1..]].concat();
        assert_eq!(verify(&whole, &[], &[]), Err(broken(3, Flaw::BadSeal)));
    }
}

#[test]
fn each_signer_of_a_rotation_must_be_pinned() {
    let (old, new) = (signing_key(), signing_key());
    let (first, head) = export(&Head::origin(), &old, "ada", &[2, 1]);
    let whole = [first, export(&head, &new, "ada", &[1]).0].concat();
    let both = [old.signer(), new.signer()];
    assert_eq!(verify(&whole, &[], &[]).unwrap().signers(), both);
    assert_eq!(verify(&whole, &both, &[]).unwrap().count(), 4);
    assert_eq!(verify(&whole, &both[..1], &[]), Err(broken(4, Flaw::UnknownKey(both[1]))));
}

#[test]
fn a_head_shows_a_tail_that_was_cut_off_or_rewritten() {
    let key = signing_key();
    let (lines, head) = export(&Head::origin(), &key, "ada", &[2, 2]);
    let early = verify(&lines[..4], &[], &[]).unwrap().head().clone();
    assert!(verify(&lines, &[], &[&early, &head]).is_ok());
    assert_eq!(verify(&lines[..4], &[], &[&head]), Err(broken(3, Flaw::CutOff(4))));
    assert_eq!(verify(&lines[..6], &[], &[]), Err(broken(3, Flaw::Unsigned)));

    let (rewritten, _) = export(&Head::origin(), &key, "eve", &[2, 2]);
    assert_eq!(verify(&rewritten, &[], &[&head]), Err(broken(4, Flaw::OtherHead)));
    let only_a_header = [Line::header(head.clone())];
    assert_eq!(verify(&only_a_header, &[], &[&head]), Err(broken(4, Flaw::BeforeStart)));
}

#[test]
fn only_consecutive_exports_join() {
    let key = signing_key();
    let (first, head) = export(&Head::origin(), &key, "ada", &[2]);
    let (second, head) = export(&head, &key, "ada", &[2]);
    let (third, _) = export(&head, &key, "ada", &[2]);
    let later = verify(&[&second[..], &third].concat(), &[], &[]).unwrap();
    assert_eq!((later.after().seq, later.count()), (2, 4));
    assert_eq!(later.times(), Some(("time 3", "time 6")));
    assert_eq!(verify(&[first, third].concat(), &[], &[]), Err(broken(3, Flaw::DoesNotJoin(head))));
    assert_eq!(verify(&second[1..], &[], &[]), Err(broken(3, Flaw::NoHeader)));
}

#[test]
fn the_largest_number_overflows_nothing() {
    let key = signing_key();
    let last = Head { seq: u64::MAX, ..Head::origin() };
    let (mut lines, _) = export(&Head::origin(), &key, "ada", &[1]);
    lines[0] = Line::header(last);
    assert!(verify(&lines, &[], &[]).is_err());
}
