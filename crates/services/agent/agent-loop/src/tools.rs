//! The model's seven tools. One table gives both their schemas and the check of a call.

use airlock_domain::text;
use airlock_llm::ToolCall;
use serde_json::{Map, Value, json};

pub(crate) const FINISH: &str = "finish";

pub(crate) struct Tool {
    pub(crate) name: &'static str,
    pub(crate) changes_files: bool,
    about: &'static str,
    pub(crate) parameters: &'static [Parameter],
}

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    required: bool,
    about: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A path or a pattern.
    Locator,
    /// Text of which a record keeps only the size.
    Content,
    Argv,
    Count,
    Flag,
    /// Answers to review threads, each with the thread's number.
    Replies,
}

const fn required(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, required: true, about }
}

const fn optional(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, required: false, about }
}

const FILE: Parameter = required("path", Kind::Locator, "The file, relative to the workspace.");

static TOOLS: [Tool; 7] = [
    Tool {
        name: "run",
        changes_files: true,
        about: "Runs one program, with no shell, no network and empty input. Returns its exit \
                status and output; long output loses its middle. Every process that it started \
                is killed when it ends.",
        parameters: &[
            required("argv", Kind::Argv, r#"The program and its arguments: ["git", "diff"]."#),
            optional("cwd", Kind::Locator, "The folder to run in. Default: the workspace."),
            optional("timeout_seconds", Kind::Count, "Kill it sooner than the operator's limit."),
        ],
    },
    Tool {
        name: "read",
        changes_files: false,
        about: "Shows a text file with line numbers, which are not part of the file. Read a long \
                file in ranges.",
        parameters: &[
            FILE,
            optional("start_line", Kind::Count, "The first line to show, counting from 1."),
            optional("end_line", Kind::Count, "The last line to show."),
        ],
    },
    Tool {
        name: "write",
        changes_files: true,
        about: "Creates a file or replaces all of it. To change part of a file, use `edit`.",
        parameters: &[FILE, required("content", Kind::Content, "The whole text of the file.")],
    },
    Tool {
        name: "edit",
        changes_files: true,
        about: "Replaces exact text in a file and changes nothing else. `old` must occur exactly \
                once, so include enough of the text around it.",
        parameters: &[
            FILE,
            required("old", Kind::Content, "The text as it is, with its indentation."),
            required("new", Kind::Content, "What to put in its place."),
            optional("replace_all", Kind::Flag, "Replace every occurrence."),
        ],
    },
    Tool {
        name: "search",
        changes_files: false,
        about: "Finds matching lines, with their paths and numbers. Skips files that git ignores.",
        parameters: &[
            required("pattern", Kind::Locator, "A regular expression, as for ripgrep."),
            optional("path", Kind::Locator, "A file or folder. Default: the workspace."),
            optional("glob", Kind::Locator, "Only files that match this, such as `*.py`."),
        ],
    },
    Tool {
        name: "list",
        changes_files: false,
        about: "Lists what is in a folder.",
        parameters: &[required("path", Kind::Locator, "The folder; `.` for the workspace.")],
    },
    Tool {
        name: FINISH,
        changes_files: false,
        about: "Proposes the files as they are now as a pull request. If the checks accept it, \
                the run ends; if not, you are told why. To answer or ask a question, reply in \
                text instead.",
        parameters: &[
            required("title", Kind::Content, "One line in the imperative, about 70 characters."),
            required("summary", Kind::Content, "Markdown: what changed, why, how it was checked."),
            optional(
                "replies",
                Kind::Replies,
                "A sentence or two for each review thread that you dealt with: what you did, or why not.",
            ),
        ],
    },
];

pub(crate) fn definitions() -> Vec<airlock_llm::Tool> {
    TOOLS.iter().map(|tool| airlock_llm::Tool::new(tool.name, tool.about, tool.schema())).collect()
}

pub(crate) fn named(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name)
}

/// A call that fits its tool's schema.
pub(crate) struct Checked<'a> {
    pub(crate) tool: &'static Tool,
    pub(crate) arguments: &'a Value,
}

/// The error is worded for the model.
pub(crate) fn check(call: &ToolCall) -> Result<Checked<'_>, String> {
    let Some(tool) = named(&call.name) else {
        let known = TOOLS.each_ref().map(|tool| tool.name).join(", ");
        return Err(format!("There is no tool `{}`. Use: {known}.", text::head(&call.name, 60)));
    };
    let arguments = call.arguments.as_ref().map_err(Clone::clone)?;
    let given = arguments.as_object().ok_or("The arguments must be a JSON object.")?;
    let names: Vec<_> = tool.parameters.iter().map(|parameter| parameter.name).collect();
    if let Some(unknown) = given.keys().find(|key| !names.contains(&key.as_str())) {
        let (unknown, known) = (text::head(unknown, 60), names.join(", "));
        return Err(format!("`{}` has no argument `{unknown}`. It takes: {known}.", tool.name));
    }
    for Parameter { name, kind, required, .. } in tool.parameters {
        match &arguments[name] {
            Value::Null if !required => {}
            value if kind.admits(value) => {}
            _ => return Err(format!("`{}` needs `{name}` to be {}.", tool.name, kind.in_words())),
        }
    }
    Ok(Checked { tool, arguments })
}

impl Tool {
    fn schema(&self) -> Value {
        let property = |parameter: &Parameter| {
            let mut schema = parameter.kind.schema();
            schema["description"] = parameter.about.into();
            (parameter.name.to_owned(), schema)
        };
        let required = self.parameters.iter().filter(|parameter| parameter.required);
        json!({
            "type": "object",
            "properties": self.parameters.iter().map(property).collect::<Map<_, _>>(),
            "required": required.map(|parameter| parameter.name).collect::<Vec<_>>(),
            "additionalProperties": false,
        })
    }
}

impl Kind {
    fn schema(self) -> Value {
        match self {
            Self::Locator | Self::Content => json!({"type": "string"}),
            Self::Argv => json!({"type": "array", "items": {"type": "string"}}),
            Self::Count => json!({"type": "integer", "minimum": 1}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Replies => json!({"type": "array", "items": {
                "type": "object",
                "properties": {"thread": {"type": "integer"}, "text": {"type": "string"}},
                "required": ["thread", "text"],
                "additionalProperties": false,
            }}),
        }
    }

    fn admits(self, value: &Value) -> bool {
        match self {
            Self::Locator | Self::Content => value.is_string(),
            Self::Argv => value.as_array().is_some_and(|argv| argv.iter().all(Value::is_string)),
            Self::Count => value.as_u64().is_some_and(|count| u32::try_from(count).is_ok()),
            Self::Flag => value.is_boolean(),
            Self::Replies => {
                serde_json::from_value::<Vec<crate::proposal::Reply>>(value.clone()).is_ok()
            }
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Locator | Self::Content => "a string",
            Self::Argv => "an array of strings, one for each argument, since there is no shell",
            Self::Count => "a positive whole number",
            Self::Flag => "true or false",
            Self::Replies => "an array of objects, each with a `thread` number and a `text`",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mistake(name: &str, arguments: Value) -> Option<String> {
        check(&ToolCall { id: "1".into(), name: name.into(), arguments: Ok(arguments) }).err()
    }

    fn samples() -> [Value; 6] {
        [json!("a"), json!(["a"]), json!(1), json!(true), json!(null), json!(-1)]
    }

    #[test]
    fn the_schemas_agree_with_the_toolbox() {
        for tool in TOOLS.iter().filter(|tool| tool.name != FINISH) {
            let fitting = |parameter: &Parameter| {
                let value = samples().into_iter().find(|value| parameter.kind.admits(value));
                (parameter.name, value.unwrap())
            };
            let full: Value = tool.parameters.iter().map(fitting).collect();
            let parse = |arguments: &Value| airlock_toolbox::Tool::parse(tool.name, arguments);
            assert_eq!(json!(parse(&full).unwrap())["args"], full);

            // Its error lists every argument that the toolbox knows.
            let known = parse(&json!({"?": 1})).unwrap_err().to_string();
            assert_eq!(known.matches('`').count() / 2 - 1, tool.parameters.len(), "{known}");

            for parameter in tool.parameters {
                for sample in samples() {
                    let mut varied = full.clone();
                    varied[parameter.name] = sample;
                    let ours = mistake(tool.name, varied.clone());
                    assert_eq!(ours.is_none(), parse(&varied).is_ok(), "{} {varied}", tool.name);
                }
            }
        }
    }

    #[test]
    fn a_mistake_is_explained() {
        for (name, arguments, expected) in [
            ("fetch", json!({}), "Use: run, read, write, edit, search, list, finish."),
            ("run", json!({"argv": "ls -l"}), "there is no shell"),
            ("list", json!({"path": ".", "deep": true}), "no argument `deep`"),
            ("finish", json!({"title": "Fix"}), "needs `summary`"),
        ] {
            assert!(mistake(name, arguments).unwrap().contains(expected), "{expected}");
        }
        assert_eq!(mistake("finish", json!({"title": "Fix", "summary": "Fixed."})), None);
    }
}
