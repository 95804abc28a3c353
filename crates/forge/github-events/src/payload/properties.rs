use proptest::{prelude::*, sample::Index, sample::select};
use serde_json::{Value, json};

use super::*;

const COMMENT: &[u8] = include_bytes!("../../../../../fuzz/seeds/webhook/comment");

#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "/action", "/repository", "/repository/id", "/sender", "/sender/id", "/sender/type", "/issue",
    "/issue/number", "/issue/head/ref", "/comment", "/comment/body", "/comment/created_at",
];

fn any_value() -> impl Strategy<Value = Value> {
    prop_oneof![
        select(vec![json!(null), json!([]), json!({}), json!(1e300), json!(u64::MAX)]),
        any::<i64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
    ]
}

proptest! {
    #[test]
    fn neither_layout_nor_a_new_field_changes_the_event(field in select(FIELDS), value in any_value()) {
        let mut payload: Value = serde_json::from_slice(COMMENT).unwrap();
        *payload.pointer_mut(field).unwrap() = value.clone();
        let parsed = parse("issue_comment", payload.to_string().as_bytes()).ok();
        payload["added_later"] = value;
        prop_assert_eq!(parse("issue_comment", format!("{payload:#}").as_bytes()).ok(), parsed);
    }

    #[test]
    fn only_a_whole_payload_is_read(cut in any::<Index>()) {
        prop_assert!(matches!(parse("issue_comment", COMMENT), Ok(Parsed::Event(_))));
        prop_assert!(parse("issue_comment", &COMMENT[..cut.index(COMMENT.len())]).is_err());
    }
}

#[test]
fn deep_nesting_costs_no_stack() {
    let deep = format!(r#"{{"action":"created","x":{}"#, "[".repeat(1_000_000));
    assert!(parse("issue_comment", deep.as_bytes()).is_err());
}
