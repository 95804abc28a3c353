//! Recognises a call that was written for a shell, which would otherwise fail in a puzzling way.

use super::call::file_name;

const ADVICE: &str = r#"Give one program and each argument as its own string, or else the whole line to a shell: ["bash", "-c", "grep -rn x src | head"]."#;

const OPERATORS: [&str; 9] = ["|", "||", "&&", ">", ">>", "<", "2>&1", "2>/dev/null", ">/dev/null"];

/// Their first operand may well be an operator's text.
const TAKE_A_PATTERN: [&str; 7] = ["grep", "egrep", "rg", "cut", "tr", "awk", "sort"];

pub(super) fn mistake(argv: &[String]) -> Option<String> {
    let [program, args @ ..] = argv else { return Some(format!("argv is empty. {ADVICE}")) };
    let pattern = args.iter().position(|arg| !arg.starts_with('-'));
    let pattern = pattern.filter(|_| TAKE_A_PATTERN.contains(&file_name(program)));
    let is_operator = |(at, arg): (_, &String)| OPERATORS.contains(&&**arg) && Some(at) != pattern;
    let is_shell_line = program.contains(|c: char| c.is_whitespace() || "=;|".contains(c))
        || matches!(&**program, "" | "cd" | "export" | "source")
        || args.iter().enumerate().any(is_operator);
    is_shell_line.then(|| format!("This looks like a shell line. {ADVICE}"))
}
