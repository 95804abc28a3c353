use airlock_audit::{Head, Line, MAX_LINE_BYTES, Unreadable};
use proptest::prelude::*;

use crate::{export, few_cases, signing_key};

fn texts() -> Vec<String> {
    let (lines, _) = export(&Head::origin(), &signing_key(), "ada", &[1]);
    lines.iter().map(|line| String::from_utf8(line.to_bytes()).unwrap()).collect()
}

#[test]
fn what_an_editor_adds_does_no_harm() {
    for text in texts() {
        let edited = format!("\u{feff}{}\r\n", text.trim_end());
        assert_eq!(Line::parse(edited.as_bytes()).unwrap(), Line::parse(text.as_bytes()).unwrap());
    }
    assert_eq!(Line::parse(b" \r\n"), Ok(None));
}

#[test]
fn a_field_that_no_signature_covers_is_refused() {
    for text in texts() {
        for extra in [r#"{"note":"approved","#, r#"{"who":"eve","#, r#"{"type":"record","#] {
            let line = Line::parse(text.replacen('{', extra, 1).as_bytes());
            assert!(matches!(line, Err(Unreadable::Malformed(_))), "{extra} in {text}");
        }
    }
}

#[test]
fn a_later_format_asks_for_a_later_release() {
    let same_fields = texts()[0].replace(r#""format":1"#, r#""format":2"#);
    for header in [&same_fields, r#"{"type":"header","format":2,"new":true}"#] {
        assert_eq!(Line::parse(header.as_bytes()), Err(Unreadable::Format(2)));
    }
}

#[test]
fn size_and_nesting_have_limits() {
    assert_eq!(Line::parse(&vec![b' '; MAX_LINE_BYTES]), Ok(None));
    assert_eq!(Line::parse(&vec![b' '; MAX_LINE_BYTES + 1]), Err(Unreadable::TooLong));
    let deep = format!(r#"{{"type":"record","who":{}"#, "[".repeat(100_000));
    assert!(matches!(Line::parse(deep.as_bytes()), Err(Unreadable::Malformed(_))));
}

proptest! {
    #![proptest_config(few_cases())]

    #[test]
    fn noise_is_never_a_line(bytes: Vec<u8>) {
        prop_assert!(!matches!(Line::parse(&bytes), Ok(Some(_))));
    }
}
