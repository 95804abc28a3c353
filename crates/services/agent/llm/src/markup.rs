//! Tells a model's words from the markup of its chat template.
//!
//! A server whose parser does not fit the model leaves reasoning and tool calls in the text.
//! Reasoning that is clearly marked off is removed. Any other markup makes the text unusable, since
//! a guess could drop words or carry out a call that was only quoted. Code is never markup.

use std::ops::Range;
use std::sync::LazyLock;

use airlock_markdown::code_ranges;
use regex::Regex;
use serde_json::Value;

/// Each round parses the text again.
const MAX_REASONING_BLOCKS: usize = 16;

/// Each one is parsed to its end.
const MAX_JSON_OBJECTS: usize = 256;

/// What opens and what closes reasoning.
const REASONING: &[(&str, &str)] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought", "<channel|>"),
];

/// What some templates put around the answer.
const WRAPPERS: &[(&str, &str)] = &[
    ("<answer>", "</answer>"),
    ("<response>", "</response>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
];

const ENDS_OF_TURN: &[&str] = &[
    "<|im_end|>",
    "<|eot_id|>",
    "<|endoftext|>",
    "<|end|>",
    "<|return|>",
    "<end_of_turn>",
    "<turn|>",
    "<｜end▁of▁sentence｜>",
];

/// Opens the answer in OpenAI's harmony format.
const FINAL_CHANNEL: &str = "<|channel|>final<|message|>";
/// Addresses a harmony message to a tool.
const RECIPIENT: &str = "to=functions.";

/// Tool calls as the common templates write them, and special tokens of any kind.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        </? (?:[\w-]+:)? (?: tool_?calls? | tool_use | tool_response | function_calls?
            | arg_key | arg_value | TOOLCALL ) (?: > | \s+\w+= )
      | < (?:[\w-]+:)? (?: function | parameter | invoke ) (?: = | \s+name= )
      | </ (?:[\w-]+:)? (?: function | parameter | invoke ) >
      | \[ /? (?: TOOL_CALLS | TOOL_REQUEST | END_TOOL_REQUEST ) \]
      | <\| [A-Za-z_]{3,40} \|?> | < [a-z_]{3,40} \|> | </? ｜ [^<>\n]{1,60} >
      | < (?: start | end ) _ (?: of_turn | function_call ) >
      | \b to=functions\. | \b functools\[ \s* \{"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// Each way to write a call has one group, which is the tool's name.
static BARE_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xm-u) ^ [\ \t]* (?:
        \[? \s* \{ [\s\w":,.-]* (?: "function" \s* : \s* \{ \s* )?
            " (?: name | tool | function ) " \s* : \s* " (?: functions\. )? (\w+) " \s* ,
            \s* " (?: arguments | args | parameters | input ) "
      | \[? (?: print\( )? (?: default_api\. | functions\. )? (\w+) \( \s* \w+ \s* =
      | (\w+) (?: \[ARGS\] )? \{ \s* "
      | < (\w+) (?: > \s* [<{] | \s+ \w+ = " ) )"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

/// The words of a turn without its reasoning, or `None` if markup would remain in them. `tools`
/// names what the model could have meant to call.
pub(crate) fn words(text: &str, tools: &[&str]) -> Option<String> {
    let mut text = after_analysis(text)?.to_owned();
    for _ in 0..=MAX_REASONING_BLOCKS {
        // An answer in JSON quotes markup in its strings.
        if serde_json::from_str::<Value>(&text).is_ok() {
            return (!is_bare_call(&text, tools)).then_some(text);
        }
        match first_reasoning(&text) {
            Some(block) => text.replace_range(block, ""),
            None => {
                let words = unwrapped(&text);
                let is_clean = !holds_markup(words) && !is_bare_call(words, tools);
                return is_clean.then(|| words.to_owned());
            }
        }
    }
    None
}

/// Whether `text` has a chat template's markup outside code.
pub fn holds_markup(text: &str) -> bool {
    let tags = REASONING.iter().flat_map(|&(open, close)| [open, close]);
    let tags = tags.flat_map(|tag| text.match_indices(tag).map(|(at, _)| at));
    first_outside_code(text, tags.chain(MARKUP.find_iter(text).map(|it| it.start()))).is_some()
}

fn first_outside_code(text: &str, places: impl Iterator<Item = usize>) -> Option<usize> {
    let mut places = places.peekable();
    places.peek()?;
    let mut code = code_ranges(text);
    // Indentation alone makes no quotation of a whole reply.
    code.retain(|range| {
        !text[..range.start].trim().is_empty() || is_delimited(&text[range.clone()])
    });
    let is_quoted = |at: &usize| {
        code.get(code.partition_point(|range| range.end <= *at)).is_some_and(|it| it.contains(at))
    };
    places.filter(|at| !is_quoted(at)).min()
}

fn is_delimited(code: &str) -> bool {
    code.trim_start().starts_with(['`', '~'])
}

fn find(text: &str, tag: &str) -> Option<usize> {
    first_outside_code(text, text.match_indices(tag).map(|(at, _)| at))
}

/// The final channel of a harmony reply, and any other text whole. `None` if a call comes first.
fn after_analysis(text: &str) -> Option<&str> {
    let split = if text.starts_with("analysis") && !text.starts_with("analysis ") {
        // The server removed the special tokens, and left the names between them.
        text.split_once("assistantfinal")
    } else if text.trim_start().starts_with("<|") {
        text.split_once(FINAL_CHANNEL)
    } else {
        let opening = format!("<|end|><|start|>assistant{FINAL_CHANNEL}");
        find(text, &opening).map(|at| (&text[..at], &text[at + opening.len()..]))
    };
    match split {
        Some((before, _)) if before.contains(RECIPIENT) => None,
        Some((_, answer)) => Some(answer),
        None => Some(text),
    }
}

/// The first block of reasoning, with its tags and the white space after it.
fn first_reasoning(text: &str) -> Option<Range<usize>> {
    let blocks = REASONING.iter().filter_map(|&(open, close)| {
        let opened = find(text, open).filter(|&at| starts_line(text, at));
        let closed = find(text, close);
        let (start, end) = match opened.filter(|&at| closed.is_none_or(|closed| at < closed)) {
            Some(start) => {
                let inside = &text[start + open.len()..];
                // Reasoning may leave a fence open, which then seems to quote its end.
                let length = find(inside, close).or_else(|| inside.find(close))?;
                let end = start + open.len() + length + close.len();
                (text[..start].trim_end_matches([' ', '\t']).len(), end)
            }
            // Many templates put the opening tag in the prompt.
            None => {
                let at = closed.filter(|&at| find(text, open).is_none_or(|open| at < open))?;
                let end = at + close.len();
                ends_reasoning(&text[..at], &text[end..]).then_some((0, end))?
            }
        };
        Some(start..text.len() - text[end..].trim_start().len())
    });
    blocks.min_by_key(|block| block.start)
}

fn starts_line(text: &str, at: usize) -> bool {
    let before = text[..at].trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with('\n')
}

/// Whether a lone closing tag between these is the template's, and no word of a sentence.
fn ends_reasoning(before: &str, after: &str) -> bool {
    let is_like_a_word = before.ends_with([' ', '"', '\'', '(', '*', '“', '‘']);
    !is_like_a_word || after.starts_with("\n\n")
}

fn unwrapped(text: &str) -> &str {
    let end = ENDS_OF_TURN.iter().find_map(|end| text.trim_end().strip_suffix(end));
    // This one is HTML too.
    let end = end.or_else(|| text.trim_end().strip_suffix("</s>").filter(|it| !it.contains("<s>")));
    let text = end.unwrap_or(text);
    let inside =
        |&(open, close): &(&str, &str)| text.trim().strip_prefix(open)?.strip_suffix(close);
    WRAPPERS.iter().find_map(inside).map_or(text, str::trim)
}

/// Whether `text` has a call that no tag announces: as JSON, as Python, or in a tag of the tool's
/// own name. It begins a line outside code, or else a fence around it is the whole reply.
fn is_bare_call(text: &str, tools: &[&str]) -> bool {
    let calls = |text: &str| -> Vec<usize> {
        let named = BARE_CALL.captures_iter(text).filter(|found| {
            found.iter().skip(1).flatten().any(|name| tools.contains(&name.as_str()))
        });
        let wholes = named.filter_map(|found| found.get(0));
        let places = wholes.map(|it| it.end() - it.as_str().trim_start().len());
        places.chain(json_calls(text, tools, true)).collect()
    };
    if tools.is_empty() {
        return false;
    }
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let block = fenced.filter(|it| !it.contains("```")).and_then(|it| it.split_once('\n'));
    match block {
        Some((info, _)) if matches!(info.trim(), "tool_code" | "tool_call") => true,
        Some((_, code)) => {
            let code = code.trim_start();
            let is_tagged = MARKUP.find(code).is_some_and(|it| it.start() == 0);
            let start = code.len() - code.trim_start_matches(['[', ' ', '\n']).len();
            let is_call = calls(code).iter().any(|&at| at <= start);
            code.starts_with(['{', '[', '<']) && (is_tagged || is_call)
        }
        None => first_outside_code(text, calls(text).into_iter()).is_some(),
    }
}

/// Whether the last thing in `text` is a code block with a JSON call of one of `tools`. Some models
/// call tools that way, but it may as well be a quotation.
pub(crate) fn ends_in_quoted_call(text: &str, tools: &[&str]) -> bool {
    let block = text.trim_end().strip_suffix("```").and_then(|rest| rest.rsplit_once("```"));
    let Some((_, code)) = block.and_then(|(_, block)| block.split_once('\n')) else { return false };
    code.trim_start().starts_with(['{', '[']) && json_calls(code, tools, false).next().is_some()
}

/// Where JSON objects begin that hold a call. With `any_name`, the tool may be a made-up one.
fn json_calls(text: &str, tools: &[&str], any_name: bool) -> impl Iterator<Item = usize> {
    let places = text.match_indices('{').map(|(at, _)| at);
    let objects = places.filter(move |&at| text[at + 1..].trim_start().starts_with('"'));
    objects.take(MAX_JSON_OBJECTS).filter(move |&at| {
        let value = serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>().next();
        value.and_then(Result::ok).is_some_and(|value| holds_call(&value, tools, any_name))
    })
}

/// Whether a name stands beside arguments, at any depth.
fn holds_call(value: &Value, tools: &[&str], any_name: bool) -> bool {
    let names = ["name", "tool", "tool_name", "function", "action"];
    let name = names.iter().find_map(|key| value[*key].as_str());
    let arguments = ["arguments", "args", "parameters", "params", "input", "action_input"];
    let arguments = arguments.iter().find_map(|key| value.get(*key));
    let is_call = name.zip(arguments).is_some_and(|(name, arguments)| {
        let is_object =
            arguments.is_object() || arguments.as_str().is_some_and(|it| it.starts_with('{'));
        tools.contains(&name.trim_start_matches("functions.")) || (any_name && is_object)
    });
    is_call
        || match value {
            Value::Array(items) => items.iter().any(|it| holds_call(it, tools, any_name)),
            Value::Object(fields) => fields.values().any(|it| holds_call(it, tools, any_name)),
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;

    const CALLS: &[&str] = &[
        "<function=read>\n<parameter=path>\na\n</parameter>\n</function>",
        "<tool_call>\n{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}\n</tool_call>",
        "<tool_call>read\n<arg_key>path</arg_key><arg_value>a</arg_value>",
        "<function_calls><invoke name=\"read\"></invoke></function_calls>",
        "<minimax:tool_call><invoke name=\"read\">",
        "<seed:tool_call><function=read>",
        "[TOOL_CALLS]read[ARGS]{\"path\": \"a\"}",
        "[TOOL_REQUEST]{\"name\": \"read\"}[END_TOOL_REQUEST]",
        "<|python_tag|>{\"name\": \"read\", \"parameters\": {}}",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{}",
        "<｜DSML｜invoke name=\"read\">",
        "<|tool_call>call:read{path:a}<tool_call|>",
        "<|channel|>commentary to=functions.read <|constrain|>json<|message|>{}<|call|>",
        "assistantcommentary to=functions.read json{}",
        "<TOOLCALL>[{\"name\": \"read\"}]</TOOLCALL>",
        "functools[{\"name\": \"read\"}]",
        "{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}",
        "{\"type\": \"function\", \"name\": \"read\", \"parameters\": {\"path\": \"a\"}}",
        "[{\"type\": \"function\", \"function\": {\"name\": \"read\", \"arguments\": \"{}\"}}]",
        r#"{"arguments": {"path": "a"}, "name": "read"}"#,
        r#"{"tool_call": {"name": "read", "arguments": {}}}"#,
        r#"{"tool_calls": [{"function": {"name": "read", "arguments": "{}"}}]}"#,
        r#"[{"tool_name": "read", "parameters": {}}]"#,
        r#"{"name": "read_file", "arguments": {"path": "a"}}"#,
        r#"Let me look. {"name": "read", "arguments": {}}"#,
        "[read(path=\"a\")]",
        "read{\"path\": \"a\"}",
        "<read>\n<path>a</path>\n</read>",
    ];

    fn read(text: &str) -> Option<String> {
        words(text, &["read", "run"])
    }

    #[test]
    fn a_call_in_the_text_is_no_answer() {
        for call in CALLS {
            for text in [
                (*call).to_owned(),
                format!("    {call}"),
                format!("I will look at `a`.\n\n{call}"),
                format!("<think>Hm.</think>\n{call}"),
                format!("Here:\n```\n{call}"),
            ] {
                assert_eq!(read(&text), None, "{text}");
            }
        }
        for text in [
            "```json\n{\n  \"name\": \"read\",\n  \"arguments\": {}\n}\n```",
            "```xml\n<function=read>\n</function>\n```",
            "```tool_code\nprint(read('a'))\n```",
            "<|channel|>commentary to=functions.read<|message|>{}<|channel|>final<|message|>Done.",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn markup_that_is_quoted_as_code_stays() {
        let reasoning = ["<think>a</think>b", "a\n</think>\n\nb", FINAL_CHANNEL, "<|im_end|>"];
        for markup in CALLS.iter().chain(&reasoning) {
            for text in [
                format!("The server sends `{}` as text.", markup.replace('\n', " ")),
                format!("It sends:\n\n```\n{markup}\n```"),
                format!("~~~text\n{markup}\n~~~\n\nThat is what it sends."),
                format!("It sends:\n\n    {}\n\nSee?", markup.replace('\n', "\n    ")),
            ] {
                assert_eq!(read(&text).as_ref(), Some(&text));
                assert_eq!(read(&format!("<think>\nHm.\n</think>\n\n{text}")), Some(text));
            }
        }
    }

    #[test]
    fn honest_words_are_left_as_they_are() {
        for text in [
            "Use Box<dyn Error>, <Button> or f <| x |> g.\n",
            "It prints <function main at 0x7f> and <s>fails</s>",
            "read(path) returns bytes, and\nrun() does not.",
            "{\"name\": \"widgets\", \"arguments\": []}",
            "{\"object\": true, \"reason\": \"It strips</think>and <tool_call>.\"}",
            "```python\nread(path=\"a\")\n```",
            "analysis shows that assistantfinal is a typo.",
        ] {
            assert_eq!(read(text).as_deref(), Some(text));
        }
    }

    #[test]
    fn reasoning_is_removed_however_it_is_marked_off() {
        for (open, close) in REASONING {
            for text in [
                format!("{open}\nHm.\n{close}\n\nYes."),
                format!(" {open}Hm, <function=read>?{close}Yes."),
                format!("Hm.\n{close}\n\nYes."),
                format!("Hm.{close}Yes."),
                format!("{open}One.{close}{open}Two.{close} Yes."),
                format!("{open}\nIs it `{close}`?\n\n```\nopen\n{close}\nYes."),
            ] {
                assert_eq!(read(&text).as_deref(), Some("Yes."), "{text}");
            }
        }
        for text in [
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
            "Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
            "analysisWe must answer.assistantfinalYes.",
            "<think>Hm.</think>\n<answer>\nYes.\n</answer>",
            "Yes.<|im_end|>\n",
        ] {
            assert_eq!(read(text).as_deref(), Some("Yes."), "{text}");
        }
        assert_eq!(read("One.\n\n<think>Hm.</think>\n\nTwo.").unwrap(), "One.\n\nTwo.");
    }

    #[test]
    fn where_the_reasoning_ends_is_never_guessed() {
        for text in [
            "<think>I never finish",
            "<|channel|>analysis<|message|>Nor do I.",
            "The parser misses </think> at the end.",
            "It strips <think> and </think>.",
            "It strips <think>this</think>.",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn no_markup_is_left_in_what_passes(pieces in vec(select(&[
            "<think>", "</think>", "◁think▷", "◁/think▷", "<tool_call>", FINAL_CHANNEL, "<|end|>",
            "`", "```", "\n", "\n\n", "    ", "é", " ", "<answer>", "</answer>",
        ][..]), 0..12)) {
            prop_assert!(read(&pieces.concat()).is_none_or(|words| !holds_markup(&words)));
        }
    }
}
