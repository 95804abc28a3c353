//! A line survives a round trip, and an export that verifies holds only records that were signed.
#![no_main]

use airlock_audit::{Line, Verifier};

const SIGNED: &[u8] = include_bytes!("../seeds/audit_export/export");

fn lines(export: &[u8]) -> impl Iterator<Item = Line> {
    export.split(|&byte| byte == b'\n').filter_map(|line| Line::parse(line).ok()?)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let export = Vec::from_iter(lines(bytes));
    for line in &export {
        assert_eq!(Line::parse(&line.to_bytes()).unwrap().as_ref(), Some(line));
    }
    let mut verifier = Verifier::new(Vec::new(), Vec::new());
    if export.iter().all(|line| verifier.read(line).is_ok()) && verifier.finish().is_ok() {
        for record in export.iter().filter(|line| matches!(line, Line::Record(_))) {
            assert!(lines(SIGNED).any(|signed| signed == *record), "forged: {record:?}");
        }
    }
});
