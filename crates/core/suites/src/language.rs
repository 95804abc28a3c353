use crate::paths;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Rust,
    Go,
    /// TypeScript too.
    JavaScript,
    Java,
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        Some(match paths::extension(path) {
            "py" => Self::Python,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "java" => Self::Java,
            _ => return None,
        })
    }
}
