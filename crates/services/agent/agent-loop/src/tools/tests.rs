use serde_json::json;

use super::*;

fn mistake(name: &str, arguments: Value) -> Option<String> {
    let call = ToolCall { id: "1".into(), name: name.into(), arguments: Ok(arguments) };
    Registry::built_in().check(&call).err()
}

#[test]
fn a_schema_is_closed_and_holds_only_what_a_model_needs() {
    let tools = Registry::built_in();
    let read = tools.get("read").unwrap();
    let line = json!({"type": "integer", "minimum": 1});
    let expected = json!({
        "type": "object",
        "properties": {
            "path": {"type": "string"},
            "start_line": line,
            "end_line": line,
            "outline": {"type": "boolean", "description": "Only lists its definitions."},
            "symbol": {"type": "string", "description": "Only this definition, as Class.method."},
        },
        "required": ["path"],
        "additionalProperties": false,
    });
    assert_eq!(read.schema.shown(), expected);
    let reply = json!({
        "type": "object",
        "properties": {"thread": {"type": "integer"}, "text": {"type": "string"}},
        "required": ["thread", "text"],
        "additionalProperties": false,
    });
    let finish = tools.get("finish").unwrap().schema.shown();
    assert_eq!(finish["properties"]["replies"]["items"], reply);
    assert_eq!(finish["required"], json!(["title", "summary"]));

    for tool in &tools.0 {
        let schema = tool.schema.shown();
        assert_eq!(schema["additionalProperties"], false, "{}", tool.name);
        assert!(tool.description.ends_with('.') && !tool.description.contains('\n'));
        for unwanted in ["$", "\"x-", "\"null\"", "\"format\"", "\"default\"", "\"title\":\""] {
            assert!(!schema.to_string().contains(unwanted), "{unwanted} in {schema}");
        }
    }
}

#[test]
fn the_toolbox_knows_each_of_its_tools_by_the_same_name_and_type() {
    let tools = Registry::built_in();
    for tool in tools.0.iter().filter(|tool| matches!(tool.executor, Executor::Toolbox(_))) {
        let sample = |(name, schema): (&str, schema::Node<'_>)| {
            let value = match schema.type_name() {
                "string" => json!("a"),
                "array" => json!(["a"]),
                "integer" => json!(1),
                _ => json!(true),
            };
            (name.to_owned(), value)
        };
        let arguments: Value = tool.schema.root().properties().map(sample).collect();
        let parsed = airlock_toolbox::Tool::parse(&tool.name, &arguments).unwrap();
        assert_eq!(json!(parsed)["args"], arguments);
    }
}

#[test]
fn a_mistake_is_explained() {
    let replies = json!({"title": "A", "summary": "B", "replies": [{"thread": 1}]});
    for (name, arguments, expected) in [
        ("fetch", json!({}), "Use: run, read, write, edit, search, list, finish."),
        ("list", json!(["."]), "must be a JSON object"),
        ("run", json!({"argv": "ls -l"}), "one for each argument"),
        ("run", json!({"argv": ["ls", null]}), "one for each argument"),
        ("list", json!({"path": ".", "deep": true}), "no argument `deep`. It takes: path."),
        ("list", json!({"path": null}), "`list` needs `path` to be a string."),
        ("read", json!({"path": "a", "end_line": 0}), "`end_line` to be a positive whole number"),
        ("edit", json!({"replace_all": 1}), "`replace_all` to be true or false"),
        ("finish", json!({"title": "Fix"}), "needs `summary`"),
        ("finish", replies, "each with a `thread` number and a `text`"),
    ] {
        let mistake = mistake(name, arguments).unwrap();
        assert!(mistake.contains(expected), "{mistake}");
    }
    assert_eq!(mistake("finish", json!({"title": "Fix", "summary": "Fixed."})), None);
    assert_eq!(mistake("run", json!({"argv": ["ls"], "cwd": null})), None);
}

#[test]
fn add_dependency_is_small_and_only_for_a_run_that_can_use_it() {
    assert!(Registry::of_run(false).get("add_dependency").is_none());
    let tool = Registry::of_run(true).get("add_dependency").unwrap();
    assert_eq!(tool.approval, Approval::Always);
    assert!(tool.description.len() + tool.schema.shown().to_string().len() < 450);
}
